"""A chat model as a GGUF file, from which llama.cpp and Ollama make the prompts that the model gets here."""

import json
import mmap
import shutil
import struct
from pathlib import Path

from edu_dist.common.files import publish, write_text
from edu_dist.export import chat_folder
from edu_dist.export.llama_cpp import Converter
from edu_dist.models import Spec
from edu_dist.tokens import template_text
from edu_dist.tokens.template import Template

_TYPES = {bool: (7, "<?"), int: (4, "<I")}  # GGUF's number for a value's type, and its layout


def write(path: Path, spec: Spec, source: Path, converter: Converter, name: str, persona: str) -> None:
    """`source` is the model's folder. `persona`, if any, is the system message of conversations that have none."""
    assert spec.chat
    template = spec.chat.template
    staging = staging_folder(path).resolve()
    folder = staging / "model"
    shutil.rmtree(staging, ignore_errors=True)
    folder.mkdir(parents=True)
    try:
        chat_folder.copy(spec, source, folder)
        # Older converters take the template from the tokenizer's config, and newer ones from its own file.
        _amend_tokenizer_config(folder / "tokenizer_config.json", template, persona)
        write_text(folder / "chat_template.jinja", jinja_template(template, persona))
        converted = converter.convert(folder, name)
        # The converter goes by what the tokenizer does to plain text. A prompt has only what the template writes.
        _set_value(converted, "tokenizer.ggml.add_bos_token", template.engine_adds_bos())
        _set_value(converted, "tokenizer.ggml.add_eos_token", False)
        if "eos_token" not in template.source.get_chat_template():  # or its prompts would change
            _set_value(converted, "tokenizer.ggml.eos_token_id", template.tokenizer.markers.end)
        publish(converted, path)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def staging_folder(path: Path) -> Path:
    return path.with_name(f".{path.name}.partial")


def jinja_template(template: Template, persona: str) -> str:
    """The model's own, with what edu-dist does to a conversation before it applies that."""
    text = str(template.source.get_chat_template())
    if not template.dialect.takes_system:
        text = template_text.with_system_as_query(text)
    if template.looks_up:
        text = template_text.with_last_note(text)
    return template_text.with_default_system(text, persona) if persona else text


def _amend_tokenizer_config(path: Path, template: Template, persona: str) -> None:
    config = json.loads(path.read_bytes()) | {"chat_template": jinja_template(template, persona)}
    if not template.tokenizer.byte_level and not _has_space_after_control_token(template):
        config["add_prefix_space"] = False  # llama.cpp would put one after each
    write_text(path, json.dumps(config))


def _has_space_after_control_token(template: Template) -> bool:
    """Older SentencePiece tokenizers begin each stretch of text with one, and newer ones only the first."""
    end = template.source.convert_ids_to_tokens(template.tokenizer.markers.end)
    return any(token.startswith("▁") for token in template.source.tokenize(f"{end}a"))


def _set_value(path: Path, key: str, value: bool | int) -> None:
    """In place, if the file has that key. An entry is the key's length, the key, the value's type, and the value."""
    number, layout = _TYPES[type(value)]
    entry = struct.pack("<Q", len(key)) + key.encode() + struct.pack("<I", number)
    with path.open("r+b") as stream, mmap.mmap(stream.fileno(), 0) as content:
        if (start := content.find(entry)) >= 0:
            struct.pack_into(layout, content, start + len(entry), value)
            content.flush()
