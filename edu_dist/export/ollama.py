"""Modelfiles for `ollama create`: one for each character, all on one GGUF file."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from edu_dist.common.console import warn
from edu_dist.common.errors import UserError
from edu_dist.export import go_template
from edu_dist.models import Spec

MODELFILE, GGUF = "Modelfile", "model.gguf"
_QUOTES = '"""'
_SAMPLING = {"temperature": 1, "top_k": 50, "top_p": 1, "min_p": 0}  # transformers' defaults, which are not Ollama's
_LONGEST_NAME = 50
# For these model types, Ollama writes prompts with code of its own, whatever a Modelfile says.
_OWN_RENDERERS = ("gemma4", "nemotron_h", "laguna")


def modelfiles(folder: Path, gguf: Path, spec: Spec, personas: Mapping[str, str]) -> dict[Path, str]:
    """Their texts under their paths. `personas` are under the characters' names."""
    common = _without_persona(os.path.relpath(gguf.resolve(), folder.resolve()), spec)
    if not personas:
        return {folder / MODELFILE: common}
    names = [f"{stem}.{MODELFILE}" for stem in _stems(personas)] if len(personas) > 1 else [MODELFILE]
    systems = [_system(text, f"{name}'s persona" if name else "the persona") for name, text in personas.items()]
    return {folder / name: common + system for name, system in zip(names, systems, strict=True)}


def model_name(modelfile: Path) -> str:
    """To suggest for `ollama create`, which takes only ASCII."""
    name = modelfile.resolve().parent.name if modelfile.name == MODELFILE else modelfile.stem
    return name if re.fullmatch(rf"\w[\w-]{{0,{_LONGEST_NAME}}}", name, re.ASCII) else "NAME"


def _without_persona(gguf: str, spec: Spec) -> str:
    assert spec.chat
    chat, truncation = spec.chat, spec.truncation
    template = go_template.of(chat.template)
    advice = "Compare its replies with those of `edu-dist chat`."
    if chat.config.model_type.startswith(_OWN_RENDERERS):
        warn(f"Ollama writes its own prompts for {chat.config.model_type} models, and may turn reasoning on. {advice}")
    elif not template:
        warn(f"this chat template cannot be written as one of Ollama's, so Ollama chooses one. {advice}")

    generation = json.loads(chat.own_files.get("generation_config.json", b"{}"))
    parameters = {
        "num_ctx": (truncation.max_context_tokens or 0) + truncation.max_response_tokens,
        "repeat_penalty": generation.get("repetition_penalty") or 1,
        "temperature": 0,
    }
    if generation.get("do_sample"):
        parameters |= {name: generation.get(name) or default for name, default in _SAMPLING.items()}
    stops = chat.template.source.convert_ids_to_tokens(chat.end_tokens)

    if not gguf.isprintable():
        raise UserError(f"a Modelfile cannot name the file {gguf!r}. Choose another --gguf.")
    lines = [f"FROM {os.path.join(os.curdir, gguf)}"]
    lines += [f"TEMPLATE {_QUOTES}{template}{_QUOTES}"] if template else []
    lines += [f"PARAMETER stop {_quoted(stop, 'a stop token')}" for stop in stops]
    lines += [f"PARAMETER {name} {value}" for name, value in parameters.items()]
    return "".join(f"{line}\n" for line in lines)


def _system(persona: str, name: str) -> str:
    """Ollama skips what is not printable when it reads a Modelfile. A no-break space would leave two words as one."""
    unreadable = sorted({each for each in persona if not each.isprintable() and each not in "\t\r\n"})
    if unreadable:
        codes = ", ".join(f"U+{ord(each):04X}" for each in unreadable)
        warn(f"{name} has {codes}, which a Modelfile cannot hold. Spaces become plain ones, and the rest is left out.")
    readable = persona.translate({ord(each): " " if each.isspace() else "" for each in unreadable})
    return f"SYSTEM {_quoted(readable, name)}\n"


def _quoted(text: str, name: str) -> str:
    if _QUOTES in text:
        raise UserError(f"{name} has three quotation marks in a row, which a Modelfile cannot hold. Take them out.")
    return f"{_QUOTES}{text}{_QUOTES}"


def _stems(names: Iterable[str]) -> list[str]:
    """For files: `Odo Marsh` gives `odo-marsh`. No two are the same."""
    stems: list[str] = []
    for name in names:
        stem = plain = "-".join(re.findall(r"\w+", name.casefold()))[:_LONGEST_NAME] or "character"
        number = 1
        while stem in stems:
            number += 1
            stem = f"{plain}-{number}"
        stems.append(stem)
    return stems
