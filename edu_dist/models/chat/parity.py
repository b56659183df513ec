"""The check at start-up that a model gives its own logits when it is packed."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from edu_dist.corpora.records import Dialogue
from edu_dist.models.chat.packed import PackedHead, packed_states
from edu_dist.models.chat.quantization import has_int8
from edu_dist.models.chat.truncation import ChatTruncation
from edu_dist.nn import packed_lm
from edu_dist.nn.packed_lm import Packing
from edu_dist.tokens.batch import to_device, to_grid
from edu_dist.tokens.prefixes import pack

# Two of them share a prefix.
_PERSONA = ("I keep bees, in three hives behind the old boat shed, and I live in Oslo.",)
_DIALOGUES = [
    Dialogue.of_exchanges(["Any pets?", "Only bees."], _PERSONA),
    Dialogue.of_exchanges(["Where is home?", "In Oslo."], _PERSONA),
    Dialogue.of_exchanges(["Where is Oslo?", "In Norway."], ()),
]
# Of the error's norm, relative to the logits' own spread. Half precision or int8 alone gives a few hundredths.
_ROUNDED_TOLERANCE = 0.1
_TOLERANCE = {torch.float32: 1e-3, torch.bfloat16: _ROUNDED_TOLERANCE, torch.float16: _ROUNDED_TOLERANCE}
_ATTENTION_LAYERS = {"full_attention", "sliding_attention"}


def why_never_packed(lm: Any) -> str | None:
    """What is known without the weights."""
    config = lm.config.get_text_config()
    if not lm.is_backend_compatible():
        return "it does not take another attention function"
    if not _layer_types(config) <= _ATTENTION_LAYERS:
        return "it has layers other than attention that carry a state from token to token"
    if getattr(config, "final_logit_softcapping", None):
        return "its logits are capped"
    return None


def _layer_types(config: Any) -> set[str]:
    return set(getattr(config, "layer_types", None) or ())


@torch.no_grad()
def why_not_packed(
    lm: Any, head: PackedHead, truncation: ChatTruncation, agree: Callable[[Tensor], Tensor]
) -> str | None:
    """None if it may be packed. Sets the head's scale, and our attention function if it came to trying that."""
    if cause := why_never_packed(lm):
        return cause
    scale = _scale_after_head(lm, head.weight.device)
    if scale is None or (scale != 1 and head.bias is not None):
        return "it changes its logits after the output layer"
    head.scale = scale

    config = lm.config.get_text_config()
    layer_types = _layer_types(config)
    transcripts = [
        truncation.template.transcripts(each.views()[0].messages, truncation.max_response_tokens)[0]
        for each in _DIALOGUES
    ]
    text = to_device(pack([each.ids[: truncation.positions] for each in transcripts]).branches, head.weight.device)
    logits = lm(input_ids=to_grid(text.gathered(text.ids), text.whole), use_cache=False).logits
    expected = logits.flatten(0, 1)[text.own_places()]
    packed_lm.register()
    lm.set_attn_implementation(packed_lm.ATTENTION)
    packing = Packing(text)
    found = head(packed_states(lm, text.ids, text.positions, packing))

    if packing.unsupported:
        return f"its attention has a {' and a '.join(sorted(packing.unsupported))}"
    if len(packing.windows) < config.num_hidden_layers:
        return "some of its layers have no attention"
    # These rows are too short to show a window, so one that only transformers' mask knows of would be missed.
    has_window = getattr(config, "sliding_window", None) and (not layer_types or "sliding_attention" in layer_types)
    if has_window and not any(packing.windows.values()):
        return "its attention function is not told of its sliding window"
    spread = (expected.float() - expected.float().mean(1, keepdim=True)).norm()
    error = float(agree((found.float() - expected.float()).norm() / spread))
    if not error <= (_ROUNDED_TOLERANCE if has_int8(lm) else _TOLERANCE[found.dtype]):
        return f"packed, its logits are off by {error:.1%}"
    return None


def _scale_after_head(lm: Any, device: torch.device) -> float | None:
    """None if the model does more to its logits than multiply them.

    The output layer's result is replaced by large numbers in fp32. On real logits, in half precision, a cap can hide
    within the rounding error.
    """
    vocabulary = lm.get_output_embeddings().out_features
    given = torch.linspace(-100, 100, vocabulary, device=device, dtype=torch.float32)
    with lm.get_output_embeddings().register_forward_hook(lambda *_: given.clone()[None, None]):
        found = lm(input_ids=torch.zeros(1, 1, dtype=torch.long, device=device), use_cache=False).logits[0, 0]
    scale = round(float(found[0] / given[0]), 6)
    return scale if found.shape == given.shape and torch.allclose(found, scale * given, rtol=1e-4) else None
