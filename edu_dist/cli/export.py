"""Write a chat model for Ollama, with a Modelfile.

example: edu-dist export runs/chat/model --ollama ollama/mira --persona mira.txt
"""

import argparse
import shlex
import shutil
from pathlib import Path

from edu_dist.cli.arguments import add_precision
from edu_dist.common.console import say, warn
from edu_dist.common.errors import UserError
from edu_dist.common.files import publish, write_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a chat model: a folder or a Hub name")
    add("--ollama", required=True, type=Path, metavar="DIR", help="a new folder, for `ollama create`")
    add("--persona", metavar="FILE_OR_TEXT", help="the system prompt (default: the one that the model was taught)")
    add("--encoding", default="utf-8", help="that file's text encoding (default: utf-8)")
    add_precision(parser)


def run(args: argparse.Namespace) -> int:
    from edu_dist.corpora.persona_file import read_persona_text

    out = args.ollama.expanduser().resolve()
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UserError(f"{args.ollama} exists already. Choose another --ollama, or remove it.")
    persona = None if args.persona is None else read_persona_text(args.persona, args.encoding)

    from edu_dist.export import bundle, chat_folder, ollama, own_personas

    folder = bundle.locate(args.model, bundle.DESCRIPTIONS)
    if not bundle.is_transformers(folder):
        bundle.check_whole(bundle.locate(args.model))
        raise UserError(f"{args.model} is no chat model, and Ollama cannot run it. `edu-dist serve` can.")
    if persona is None:
        taught = list(own_personas.read(folder).values())
        persona = taught[0] if len(taught) == 1 else ""
    ollama.check_quotable(persona, "the persona")
    spec = bundle.read_chat_spec(args.model, folder)
    assert spec.chat
    template = ollama.go_template(spec.chat.template)
    if not template:
        warn("this chat template has no form of Go's, so Ollama chooses one. Compare its replies with `edu-dist chat`.")

    staging = out.with_name(f".{out.name}.partial")
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(parents=True)
    try:
        chat_folder.copy(spec, staging, args.precision)
        stops = spec.chat.template.source.convert_ids_to_tokens(spec.chat.end_tokens)
        context = (spec.truncation.max_context_tokens or 0) + spec.truncation.max_response_tokens
        write_text(staging / ollama.MODELFILE, ollama.modelfile(staging, template, stops, context, persona))
        publish(staging, out)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    print(args.ollama / ollama.MODELFILE)
    say(f"Next: ollama create NAME -f {shlex.quote(str(args.ollama / ollama.MODELFILE))}")
    return 0
