"""transformers' language model: its config, its modules, and its published weights."""

import copy
import re
from typing import Any

import torch

from edu_dist.common.errors import UserError, first_line
from edu_dist.common.hub import from_pretrained
from edu_dist.nn.dropout import Dropouts
from edu_dist.nn.precision import DTYPES

_DROPOUT = re.compile(r"dropout|pdrop")
_ATTENTION = re.compile(r"attention|attn")


def read_config(name: str) -> Any:
    """Refuses all but a decoder-only model, which may also take images."""
    from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, MODEL_FOR_MASKED_LM_MAPPING

    config = from_pretrained("AutoConfig", name)
    text_class = type(config.get_text_config() if _takes_images(config) else config)
    reads_both_ways = text_class in MODEL_FOR_MASKED_LM_MAPPING and not getattr(config, "is_decoder", False)
    is_causal = text_class in MODEL_FOR_CAUSAL_LM_MAPPING or type(config) in MODEL_FOR_CAUSAL_LM_MAPPING
    if not is_causal or config.is_encoder_decoder or reads_both_ways:
        raise UserError(
            f"{name} is a {config.model_type} model. A chat model is a decoder-only language model, such as "
            "HuggingFaceTB/SmolLM2-135M-Instruct."
        )
    return config


def _takes_images(config: Any) -> bool:
    from transformers.models.auto.modeling_auto import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES as classes

    return classes.get(config.model_type) in (config.architectures or ())


def _auto_class(config: Any) -> str:
    """The published class, even where a smaller one would do: its weights and adapters have other names."""
    return "AutoModelForImageTextToText" if _takes_images(config) else "AutoModelForCausalLM"


def stored_dtype(config: Any) -> torch.dtype:
    return config.dtype if config.dtype in DTYPES.values() else torch.float32


def load(name: str, config: Any, dtype: torch.dtype | str) -> Any:
    """In the dtype `auto`, transformers maps the file into memory, so ranks on a node share one copy."""
    model, report = from_pretrained(_auto_class(config), name, dtype=dtype, output_loading_info=True)
    if absent := sorted(report["missing_keys"]):
        raise UserError(f"{name} lacks {len(absent)} of its weights, such as {absent[0]}.")
    if getattr(model, "is_quantized", False):
        try:
            model.dequantize()
        except NotImplementedError as error:
            raise UserError(f"{name} is quantized: {first_line(error)} Use the model that it was made from.") from None
    return model


def build(config: Any, dropouts: Dropouts, random: bool = False) -> Any:
    """Unless `random`, its weights are yet to be filled in."""
    import transformers
    from transformers.initialization import no_init_weights

    transformers.logging.set_verbosity_error()
    config = copy.deepcopy(config)
    text_config = config.get_text_config()
    for key, value in list(vars(text_config).items()):
        if _DROPOUT.search(key) and isinstance(value, int | float) and not isinstance(value, bool):
            setattr(text_config, key, dropouts.attention if _ATTENTION.search(key) else dropouts.hidden)
        elif key == "layerdrop":  # all ranks must run the same layers
            text_config.layerdrop = 0.0

    # ZeRO-3 sets the default dtype for what is built under it.
    dtype = torch.empty(0).dtype
    auto_class = getattr(transformers, _auto_class(config))
    if random:
        return auto_class.from_config(config, dtype=dtype)
    with no_init_weights():
        model = auto_class.from_config(config, dtype=dtype)
    model.tie_weights()
    return model


def text_prefix(model: Any) -> str:
    """Of the names of the layers that read text. It is empty if there are no others, such as a vision tower."""
    if model.config.get_text_config() is model.config:
        return ""
    return f"{path_of(model.get_decoder(), model)}.".lstrip(".")


def freeze_all_but_text(model: Any) -> None:
    prefix = text_prefix(model)
    for name, parameter in model.named_parameters():
        parameter.requires_grad_(parameter.requires_grad and name.startswith(prefix))
    if prefix:
        model.get_output_embeddings().requires_grad_(True)


def path_of(module: Any, model: Any) -> str:
    return next(str(name) for name, each in model.named_modules() if each is module)


def checkpoint_activations(model: Any) -> None:
    # The supported releases of transformers have two names for it.
    enable = getattr(model, "activation_checkpointing_enable", model.gradient_checkpointing_enable)
    enable({"use_reentrant": False})
