"""Talk to a model in the terminal.

example: edu-dist chat runs/first/model --persona "i have two dogs." "i live in paris."
"""

import argparse
import sys
from collections.abc import Iterator, Mapping, Sequence

from edu_dist.cli.arguments import add_decoding, add_precision, open_generators
from edu_dist.common.console import say, warn
from edu_dist.common.errors import UserError
from edu_dist.corpora.examples import Example
from edu_dist.corpora.persona_file import Additions, names_a_file, read_persona, with_additions

HELP = "/persona shows the persona; /persona FILE or ONE | ANOTHER sets it. /reset forgets the history. /quit ends."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="an exported model: a folder or a Hub name")
    parser.add_argument(
        "--persona",
        nargs="+",
        action="extend",
        default=[],
        metavar="TEXT",
        help="its sentences, their file, or a character card",
    )
    parser.add_argument("--character", metavar="NAME", help="which one, of a model that was taught several")
    add_precision(parser)
    add_decoding(parser)


def run(args: argparse.Namespace) -> int:
    if args.persona and args.character:
        raise UserError("give --persona or --character, not both.")
    persona, additions = _given_persona(args.persona)  # first, so that a mistyped name is refused before models load

    from edu_dist.export.bundle import load_dialogue_model

    loaded = load_dialogue_model(args.model, args.precision)
    generators = open_generators(args, loaded, seed=None)
    persona = persona or _own_persona(loaded.personas, args.character)
    history = list[str]()
    say(HELP)
    for line in _lines():
        command, _, rest = line.partition(" ")
        if command.lower() in ("/quit", "/exit"):
            break
        if command.lower() == "/reset":
            history = []
        elif command.lower() == "/persona":
            try:
                if rest:
                    persona, additions = _given_persona([each.strip() for each in rest.split("|")])
                    history = []
            except UserError as error:  # a slip of the hand should not end the conversation
                warn(str(error))
            say(f"persona: {' | '.join(persona)}")
        elif line.startswith("/"):
            say(HELP)
        else:
            # A long history is cut from the left as a matter of course; the user's latest line should not be.
            if loaded.count_cut([Example(persona, [line])]):
                warn(f"{loaded.model.truncation.describe_limits()}, as in training.")
            history.append(line)
            example = loaded.in_character(Example(persona, history))
            for each in additions:
                example = with_additions(example, each)
            for name, generator in generators.items():
                reply = generator([example])[0][0]
                print(f"{name}: {reply.text}" if len(generators) > 1 else reply.text, flush=True)
                if reply.replaced:
                    say("(This replaces a reply that contradicted the persona.)")
                if reply.contradicts:
                    warn(f"no reply passed the judge. This one contradicts: {' | '.join(reply.contradicts)}")
            history.append(reply.text)
    return 0


def _given_persona(parts: Sequence[str]) -> tuple[list[str], list[Additions]]:
    """Each part is a sentence, or a file. The additions are those of the cards among them."""
    texts, additions = [], []
    for part in filter(None, parts):
        if names_a_file(part):
            persona = read_persona(part)
            texts.append(persona.text)
            additions.append(persona.additions)
        else:
            texts.append(_valid_text(part))
    return texts, additions


def _own_persona(personas: Mapping[str, str], name: str | None) -> list[str]:
    from edu_dist.export.own_personas import whole_name

    chosen = [whole_name(name, personas)] if name else list(personas)
    if len(chosen) > 1:
        say(f"This model was taught {', '.join(chosen)}. It plays {chosen[0]}; --character chooses another.")
    return [personas[each] for each in chosen[:1]]


def _lines() -> Iterator[str]:
    if sys.stdin.isatty():
        import readline  # noqa: F401  # importing it gives `input` line editing
    while True:
        try:
            line = input("> " if sys.stdin.isatty() else "")
        except EOFError:
            return
        if line := _valid_text(line).strip():
            yield line


def _valid_text(typed: str) -> str:
    """Bytes that the terminal's encoding does not explain become question marks."""
    return typed.encode(errors="replace").decode()
