"""A watcher that ends what a sweep started, however the sweep itself ends.

Ray's agents outlive their driver, and a driver that is killed can clean nothing up. So this runs as a process of its
own, notes the sweep's descendants as they appear, and ends them when its standard input closes.
"""

import os
import select
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

SECONDS_TO_SAVE = 600


@contextmanager
def reaping() -> Iterator[None]:
    command = [sys.executable, "-m", __name__, str(os.getpid())]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True):  # leaving closes that, and waits
        yield


def _watch(sweep: psutil.Process) -> None:
    me = psutil.Process()
    started = set[psutil.Process]()
    earlier = {me, *(child for child in sweep.children(recursive=True) if child.create_time() < me.create_time())}
    ended = False
    while not ended:
        ended = bool(select.select([sys.stdin], [], [], 0.5)[0])
        with suppress(psutil.Error):
            started |= set(sweep.children(recursive=True)) - earlier
    ranks = []
    for process in started:  # psutil checks that an id still belongs to the same process
        with suppress(psutil.Error):
            if process.cmdline()[1:4] == ["-m", "edu_dist", "train"]:
                process.terminate()  # it saves first
                ranks.append(process)
            else:
                process.kill()
    for process in psutil.wait_procs(ranks, SECONDS_TO_SAVE)[1]:
        with suppress(psutil.Error):
            process.kill()


if __name__ == "__main__":
    _watch(psutil.Process(int(sys.argv[1])))
