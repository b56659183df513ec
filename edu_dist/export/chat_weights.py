"""A chat model's weights file, under the names that its family is published with.

In memory, transformers renames some families' weights, and joins others, such as a layer's experts.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from edu_dist.common import tensorfile

Named = Iterable[tuple[str, Tensor]]
_LAYER = re.compile(r".*?\.\d+\.")


def write(path: Path, lm: Any, forms: Named, weights: Named, dtype: torch.dtype, metadata: Mapping[str, str]) -> None:
    """`forms` are the `weights` on `meta`. Both have the names that they have in memory, without adapters."""
    exact = _kept_in_fp32(lm)

    def stored_dtype(name: str) -> torch.dtype:
        return torch.float32 if any(f".{part}." in f".{name}." for part in exact) else dtype

    empty = ((name, torch.empty_like(form, dtype=stored_dtype(name), device="meta")) for name, form in forms)
    published_forms = dict(_published(lm, empty))
    rounded = ((name, weight.detach().to("cpu", stored_dtype(name))) for name, weight in weights)
    tensorfile.write_sealed(path, published_forms, (weight for _, weight in _published(lm, rounded)), metadata)


def _kept_in_fp32(lm: Any) -> Sequence[str]:
    return [*(getattr(lm, "_keep_in_fp32_modules_strict", None) or ()), *(name for name, _ in lm.named_buffers())]


def _published(lm: Any, weights: Named) -> Iterator[tuple[str, Tensor]]:
    """A layer at a time, since one published weight may be made of several."""
    from transformers.core_model_loading import revert_weight_conversion

    for _, layer in groupby(weights, key=lambda each: _layer_of(each[0])):
        yield from revert_weight_conversion(lm, dict(layer)).items()


def _layer_of(name: str) -> str:
    match = _LAYER.match(name)
    return match[0] if match else name
