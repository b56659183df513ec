"""A chat model's config and tokenizer files: the backbone's own, with the least that must change.

transformers 5 would save them with keys that transformers 4, Ollama and other converters do not know. Some of those
then take a default in silence.
"""

import json
import shutil
from pathlib import Path
from typing import Any

import torch

from edu_dist.common.files import publish, write_text
from edu_dist.models.chat.model import Chat
from edu_dist.models.chat.spec import ChatSpec

Json = dict[str, Any]
_CONFIG, _GENERATION, _TOKENIZER_CONFIG = "config.json", "generation_config.json", "tokenizer_config.json"
# The weights are whole, and there is no code beside them.
_STALE_KEYS = ("quantization_config", "auto_map", "_name_or_path")


def write(folder: Path, model: Chat, dtype: torch.dtype) -> None:
    chat = model.chat
    staging = folder / ".partial"
    shutil.rmtree(staging, ignore_errors=True)
    chat.template.source.save_pretrained(staging)  # for the template, and for what the backbone lacks
    for name, content in chat.own_files.items():
        (staging / name).write_bytes(content)

    def stored(name: str) -> Json:
        return dict(json.loads((staging / name).read_bytes())) if (staging / name).exists() else {}

    changed = {
        _CONFIG: _config(stored(_CONFIG), dtype) | {"architectures": [type(model.lm).__name__]},
        _GENERATION: _generation(stored(_GENERATION), chat, model.truncation.max_response_tokens),
        _TOKENIZER_CONFIG: _tokenizer_config(stored(_TOKENIZER_CONFIG), chat),
    }
    for name, values in changed.items():
        write_text(staging / name, json.dumps(values, indent=2, ensure_ascii=False))
    for path in staging.iterdir():
        if not (path.is_dir() and (folder / path.name).exists()):  # further chat templates lie in a folder
            publish(path, folder / path.name)
    shutil.rmtree(staging)


def _config(stored: Json, dtype: torch.dtype) -> Json:
    config = {key: value for key, value in stored.items() if key not in _STALE_KEYS}
    for key, part in config.items():
        if isinstance(part, dict) and "model_type" in part:  # such as `text_config`
            config[key] = _config(part, dtype)
    name = str(dtype).removeprefix("torch.")
    return config | _earlier_rope_keys(config) | {"dtype": name, "torch_dtype": name}


def _earlier_rope_keys(config: Json) -> Json:
    """For a backbone that transformers 5 has saved."""
    rope, keys = dict(config.get("rope_parameters") or {}), {}
    if config.get("model_type") == "gemma3_text" and "full_attention" in rope:
        keys["rope_local_base_freq"] = rope["sliding_attention"]["rope_theta"]
        rope = dict(rope["full_attention"])
    if "rope_theta" not in rope:
        return {}
    base, share = "rope_theta", "partial_rotary_factor"
    names = ("rotary_emb_base", "rotary_pct") if config.get("model_type") == "gpt_neox" else (base, share)
    keys |= {name: rope.pop(key) for name, key in zip(names, (base, share), strict=True) if key in rope}
    if rope.get("rope_type", "default") != "default":
        keys["rope_scaling"] = rope
    return keys


def _generation(stored: Json, chat: ChatSpec, max_response_tokens: int) -> Json:
    """The backbone's sampling settings stay."""
    kept = {key: value for key, value in stored.items() if key not in ("_from_model_config", "max_length")}
    return kept | {
        "max_new_tokens": max_response_tokens - 1,
        "eos_token_id": chat.end_tokens,
        "pad_token_id": chat.end_tokens[0],
        # Our search never picks another control token, and with this transformers' does not either.
        "suppress_tokens": sorted(chat.template.tokenizer.special_ids - set(chat.end_tokens)) or None,
    }


def _tokenizer_config(stored: Json, chat: ChatSpec) -> Json:
    config = {key: value for key, value in stored.items() if key not in _STALE_KEYS}
    if config.get("tokenizer_class") == "TokenizersBackend":
        config["tokenizer_class"] = "PreTrainedTokenizerFast"
    if isinstance(config.get("extra_special_tokens"), list):
        config["additional_special_tokens"] = config.pop("extra_special_tokens")
    # Llama 3 says this only in tokenizer.json, where some converters do not look.
    config["add_bos_token"] = chat.template.tokenizer_adds_bos()
    return config | {"chat_template": chat.template.source.get_chat_template()}
