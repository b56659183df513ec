"""Serve models behind OpenAI's chat interface, with a page that shows them side by side.

example: edu-dist serve runs/first/model runs/chat/model --port 8000
"""

import argparse
import os
import socket

from edu_dist.cli.arguments import add_checking, add_precision, checking_judge
from edu_dist.common.console import say
from edu_dist.common.errors import UserError
from edu_dist.common.network import is_loopback

KEY_VARIABLE = "EDU_DIST_API_KEY"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("models", nargs="+", metavar="MODEL", help="exported models: folders or Hub names, which are also their ids")
    add_checking(add)
    add_precision(parser)
    add(
        "--host", default="127.0.0.1", help="the address to listen on; all but loopback need a key (default: 127.0.0.1)"
    )
    add("--port", type=_port, default=8000, metavar="N", help="0 takes a free one (default: 8000)")
    add("--api-key", metavar="KEY", help=f"what clients must send; better given as ${KEY_VARIABLE}, which `ps` hides")


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65_535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)


def run(args: argparse.Namespace) -> int:
    api_key = args.api_key or os.environ.get(KEY_VARIABLE) or None
    if api_key is None and not is_loopback(args.host):
        raise UserError(f"--host {args.host} is open to other machines. Set {KEY_VARIABLE}, or add --api-key.")
    if api_key and not (api_key.isascii() and api_key.isprintable() and api_key == api_key.strip()):
        raise UserError("an API key is printable ASCII without spaces at its ends, since it travels in a header.")
    with _listen(args.host, args.port) as listening:  # first, so that a port in use is refused before models load
        from edu_dist.export.bundle import load_dialogue_model
        from edu_dist.serving.app import address_of, server_for

        models = {name: load_dialogue_model(name, args.precision) for name in dict.fromkeys(args.models)}
        with server_for(models, checking_judge(args), api_key) as server:
            print(address_of(listening), flush=True)
            say(f"Open that for the page. For the openai client, base_url is {address_of(listening)}/v1. Ctrl-C ends.")
            server.run([listening])
    return 0


def _listen(host: str, port: int) -> socket.socket:
    try:
        listening = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UserError(f"cannot listen on {host}, port {port}: {error.strerror}. Change --port or --host.") from None
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it, so no token is held back
    return listening
