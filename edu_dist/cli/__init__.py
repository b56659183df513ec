"""The `edu-dist` command. Each verb is a module with `add_arguments` and `run`; heavy imports happen in `run`."""

import argparse
import os
import sys
import time
from collections.abc import Sequence
from typing import NoReturn

from edu_dist import __version__
from edu_dist.cli import (
    audit,
    chat,
    compare,
    demo,
    evaluate,
    export,
    generate,
    prepare,
    ratings,
    recipes,
    referee,
    serve,
    show,
    study,
    sweep,
    teach,
    train,
    verify,
    write,
)
from edu_dist.common.console import checked_output, discard_output
from edu_dist.common.errors import UserError, describe_out_of_memory, is_out_of_memory

_MODULES = [audit, teach, write, demo, show, prepare, verify, recipes, train, sweep, generate, chat, serve]
_MODULES += [export, evaluate, compare, referee, ratings, study]
VERBS = {module.__name__.rpartition(".")[2]: module for module in _MODULES}
_SECONDS_FOR_FIRST_RANK = 10


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See `{self.prog} --help`.")


def main(argv: Sequence[str] | None = None) -> int:
    try:
        with checked_output():
            return _run(list(sys.argv[1:] if argv is None else argv))
    except BrokenPipeError:  # `edu-dist show FILE | head`
        discard_output(sys.stdout)
        return 0
    except KeyboardInterrupt:
        return 130
    except (UserError, OSError) as error:
        if os.environ.get("LOCAL_RANK", "0") != "0":
            # Ranks mostly fail alike. The launcher ends this one once the first has spoken, so the message shows once.
            time.sleep(_SECONDS_FOR_FIRST_RANK)
        print(f"error: {_describe(error)}", file=sys.stderr)
        return 1


def _describe(error: UserError | OSError) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename2 or error.filename}: {error.strerror}."  # a rename's second name is its target
    return str(error)


def _run(argv: list[str]) -> int:
    if not argv or argv[0] not in VERBS:
        _command_parser().parse_args(argv[:1] or ["--help"])  # prints the help, the version or the mistake, and exits
    # Intermixed, so that key=value settings may stand before, between and after the flags.
    args = verb_parser(argv[0]).parse_intermixed_args(argv[1:])
    try:
        return int(VERBS[argv[0]].run(args))
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise UserError(f"{describe_out_of_memory(error)}. Try {', or '.join(_ways_to_save_memory(args))}.") from None


def _ways_to_save_memory(args: argparse.Namespace) -> list[str]:
    """By the flags that the verb has. Training names its own keys."""
    flags = vars(args)
    ways = {
        "a lower --batch-size": (flags.get("batch_size") or 1) > 1,
        "a lower --num-beams": (flags.get("num_beams") or 1) > 1,
        "--precision bf16 (fp16 on a GPU without bf16)": flags.get("precision") in ("auto", "fp32"),
        "a --writer that is smaller or behind a URL": "writer" in flags,
        "a smaller model": True,
        "ending other programs that use the memory": True,
    }
    return [way for way, applies in ways.items() if applies]


def _command_parser() -> _Parser:
    parser = _Parser(prog="edu-dist", description="Train persona-consistent dialogue models.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=__version__)
    verbs = parser.add_subparsers(metavar="VERB", required=True)
    for name, verb in VERBS.items():
        verbs.add_parser(name, help=str(verb.__doc__).splitlines()[0])
    return parser


def verb_parser(name: str) -> _Parser:
    plain = argparse.RawDescriptionHelpFormatter
    parser = _Parser(f"edu-dist {name}", description=VERBS[name].__doc__, formatter_class=plain, allow_abbrev=False)
    VERBS[name].add_arguments(parser)
    return parser
