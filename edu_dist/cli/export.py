"""Write a chat model for llama.cpp or Ollama.

It runs llama.cpp's converter: set LLAMA_CPP to a folder with llama.cpp's source.

example: edu-dist export runs/chat/model --gguf chat.gguf --quantize Q4_K_M
         edu-dist export runs/chat/model --ollama ollama/mira --persona mira.txt
"""

import argparse
import shlex
from pathlib import Path

from edu_dist.common.console import say, warn
from edu_dist.common.errors import UserError
from edu_dist.common.files import write_text
from edu_dist.common.wording import precision_name
from edu_dist.corpora.persona_file import read_persona

DEFAULT_QUANTIZATION = "Q8_0"
_TYPE_OF_PRECISION = {"auto": DEFAULT_QUANTIZATION, "fp32": "F32", "bf16": "BF16", "fp16": "F16"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a chat model: a folder or a Hub name")
    add("--gguf", type=_path, metavar="FILE", help="a new GGUF file, for llama.cpp")
    add("--ollama", type=_path, metavar="DIR", help="a new folder for `ollama create`, with a GGUF file and Modelfiles")

    add = parser.add_mutually_exclusive_group().add_argument
    add("--quantize", type=str.upper, metavar="TYPE", help="llama.cpp's, such as Q4_K_M or F16 (default: Q8_0)")
    add(
        "--precision",
        type=precision_name,
        default="auto",
        choices=list(_TYPE_OF_PRECISION),
        help="store the weights in this precision, and do not quantize them",
    )

    add = parser.add_mutually_exclusive_group().add_argument
    add("--persona", metavar="FILE_OR_TEXT", help="the system prompt (default: the one that the model was taught)")
    add("--character", metavar="NAME", help="which one, of a model that was taught several (default: each)")
    add("--no-persona", action="store_true", help="write no system prompt, as for a file that you will share")
    parser.add_argument("--encoding", default="utf-8", help="the persona file's text encoding (default: utf-8)")


def _path(text: str) -> Path:
    return Path(text).expanduser()


def run(args: argparse.Namespace) -> int:
    from edu_dist.export import bundle, gguf, ollama
    from edu_dist.export.llama_cpp import Converter

    if not (args.gguf or args.ollama):
        raise UserError("give --gguf FILE, --ollama DIR, or both. See `edu-dist export --help`.")
    file = args.gguf or args.ollama / ollama.GGUF
    _check_new(file, args.ollama)
    folder = bundle.locate(args.model, bundle.DESCRIPTIONS)
    if not bundle.is_transformers(folder):
        bundle.check_whole(bundle.locate(args.model))
        raise UserError(f"{args.model} is no chat model, so llama.cpp and Ollama cannot run it. `edu-dist serve` can.")
    personas = _personas(args, folder)
    converter = Converter.find(args.quantize or _TYPE_OF_PRECISION[args.precision])

    spec = bundle.read_chat_spec(args.model, folder)
    modelfiles = ollama.modelfiles(args.ollama, file, spec, personas) if args.ollama else {}
    if file.resolve() in map(Path.resolve, modelfiles):
        raise UserError(f"--gguf {file} is a Modelfile's name. Choose another.")
    if len(personas) > 1 and not modelfiles:
        warn(
            f"this model was taught {', '.join(personas)}, so {file} gets no system prompt. Choose one with "
            "--character, or send a description from personas.json as the system message."
        )
    only_persona = next(iter(personas.values())) if len(personas) == 1 else ""
    name = args.gguf.stem if args.gguf else args.ollama.resolve().name
    gguf.write(file, spec, folder, converter, name, only_persona)
    for path, text in modelfiles.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_text(path, text)

    for path in [args.gguf, *modelfiles] if args.gguf else modelfiles:
        print(path)
    if only_persona or (personas and modelfiles):
        say("This export holds the persona as plain text, secrets included. --no-persona leaves it out.")
    commands = [["ollama", "create", ollama.model_name(path), "-f", str(path)] for path in modelfiles]
    for command in commands or [["llama-server", "-m", str(file), "--jinja"]]:
        say(f"Next: {shlex.join(command)}")
    return 0


def _check_new(file: Path, folder: Path | None) -> None:
    from edu_dist.export.gguf import staging_folder

    if folder and folder.exists():
        left_by_a_crash = staging_folder(file).resolve()
        if not folder.is_dir() or any(path.resolve() != left_by_a_crash for path in folder.iterdir()):
            raise UserError(f"{folder} exists already. Choose another --ollama, or remove it.")
    if file.exists():
        raise UserError(f"{file} exists already. Choose another --gguf, or remove it.")
    if folder and folder.resolve().is_relative_to(file.resolve()):
        raise UserError(f"{file} cannot be both the file of --gguf and a folder of --ollama.")


def _personas(args: argparse.Namespace, folder: Path) -> dict[str, str]:
    """Those to export, under their characters' names."""
    from edu_dist.export import system_prompts

    if args.no_persona:
        return {}
    if args.persona is not None:
        return system_prompts.of_persona(read_persona(args.persona, args.encoding))
    return system_prompts.of_model(folder, args.character)
