"""Loading from the Hugging Face Hub, or from a local folder in its layout."""

import json
import os
import sys
from pathlib import Path
from typing import Any

from edu_dist.common.errors import UserError, first_line


def from_pretrained(auto_class: str, name: str, **options: Any) -> Any:
    """Call `transformers.<auto_class>.from_pretrained` quietly, never running code from the model's repository."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    _quieten()
    loader = getattr(transformers, auto_class)
    try:
        return loader.from_pretrained(name, trust_remote_code=False, **options)
    except Exception as error:  # transformers, tokenizers, safetensors and the HTTP client share no base class
        if (Path(name) / "config.json").is_file() and "format_version" in stored_config(name):
            raise UserError(f"{name} is an exported model. To train it further, set model.init={name}.") from None
        raise UserError(f"cannot load {name!r} as a Hub name or a local folder: {_cause(error)}") from error


def masked_lm(name: str, flag: str) -> tuple[Any, Any]:
    """Its tokenizer, and the model. `flag` is what named it."""
    tokenizer = from_pretrained("AutoTokenizer", name)
    model, report = from_pretrained("AutoModelForMaskedLM", name, output_loading_info=True)
    if report["missing_keys"] or tokenizer.mask_token is None:
        raise UserError(f"{flag} {name}: this is not a trained masked language model.")
    return tokenizer, model.float().eval()


def download(name: str, files: list[str]) -> Path:
    """The folder in the Hub's cache that holds these files of a model."""
    import huggingface_hub

    _quieten()
    try:
        return Path(huggingface_hub.snapshot_download(name, allow_patterns=files))
    except Exception as error:
        raise UserError(f"{name} is no folder, and cannot be had from the Hub: {_cause(error)}") from error


def stored_config(name: str) -> dict[str, Any]:
    """A model's `config.json`, as it is written."""
    path = (Path(name) if Path(name).exists() else download(name, ["config.json"])) / "config.json"
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise UserError(f"{name} is no model: cannot read its config.json ({first_line(error)}).") from None


def cached_revision(name: str) -> str | None:
    """The commit of the Hub model whose config was last loaded. None for a local folder."""
    from huggingface_hub import try_to_load_from_cache

    try:
        path = None if Path(name).exists() else try_to_load_from_cache(name, "config.json")
    except ValueError:  # it is no Hub name, so a folder that has gone
        return None
    return Path(path).parent.name if isinstance(path, str) else None


def _cause(error: Exception) -> str:
    if "trust_remote_code" in str(error):
        return "it needs code from its own repository, which edu-dist never runs. Use a model that transformers has."
    if "gated repo" in str(error).lower() or type(error).__name__ == "GatedRepoError":
        return "it is gated. Accept its terms on its page on the Hub, and run `hf auth login`."
    by_deepspeed_over_ssh = {"CROSS_RANK", "SSH_CONNECTION"} <= os.environ.keys()
    if by_deepspeed_over_ssh and not any(name.startswith("HF_") for name in os.environ):
        return f"{first_line(error)} Over SSH, `deepspeed` passes on an HF_* variable only if .deepspeed_env has it."
    return first_line(error)


def _quieten() -> None:
    """An unreachable Hub would otherwise log every retry."""
    from huggingface_hub import utils

    utils.logging.set_verbosity_error()
    if not sys.stderr.isatty():
        utils.disable_progress_bars()
