"""Runs a command in a network namespace that has only loopback, and records what it tried.

usage: unshare --map-root-user --net python isolation.py REPORT COMMAND...
"""

import fcntl
import json
import socket
import struct
import subprocess
import sys
from pathlib import Path

import psutil

SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def unroutable():
    """Packets and connections for which this namespace had no route: every attempt to reach another host."""
    names, values = (line.split() for line in Path("/proc/net/snmp").read_text().splitlines()[:2])
    six = Path("/proc/net/snmp6")
    counters = dict(map(str.split, six.read_text().splitlines())) if six.exists() else {}
    return int(values[names.index("OutNoRoutes")]) + int(counters.get("Ip6OutNoRoutes", 0))


assert [name for _, name in socket.if_nameindex() if psutil.net_if_stats()[name].isup] == []
with socket.socket() as control:
    fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
listening = set()
with subprocess.Popen(sys.argv[2:]) as command:
    while True:
        listening |= {each.laddr.ip for each in psutil.net_connections("tcp") if each.status == "LISTEN"}
        try:
            code = command.wait(1)
            break
        except subprocess.TimeoutExpired:
            continue
Path(sys.argv[1]).write_text(json.dumps({"listening": sorted(listening), "unroutable": unroutable()}))
sys.exit(code)
