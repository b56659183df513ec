"""Loading from the Hugging Face Hub, or from a local folder in its layout."""

from typing import Any

from edu_dist.errors import UserError, first_line


def from_pretrained(auto_class: str, name: str, **options: Any) -> Any:
    """Call `transformers.<auto_class>.from_pretrained` quietly, never running code from the model's repository."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    loader = getattr(transformers, auto_class)
    try:
        return loader.from_pretrained(name, trust_remote_code=False, **options)
    except Exception as error:  # transformers, tokenizers, safetensors and the HTTP client share no base class
        raise UserError(f"cannot load {name!r} as a Hub name or a local folder: {first_line(error)}") from error
