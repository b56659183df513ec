"""Running transformers' language model on packed tokens."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

from edu_dist.nn.frozen import tiled_linear
from edu_dist.nn.int8 import round_for_replying
from edu_dist.nn.losses import Boosts, Targets, vocabulary_loss
from edu_dist.nn.packed_lm import Packing


class PackedHead(nn.Module):
    """The model's own output layer, with our loss, which never holds all the logits."""

    def __init__(self, output_layer: Any, boosts: Callable[[Tensor], Boosts] | None = None) -> None:
        super().__init__()
        # Parameters of this module too, so that ZeRO-3 gathers them for `forward`.
        self.weight = output_layer.weight
        self.bias = output_layer.bias
        self.scale = 1.0  # by which some families multiply their logits
        self._boosts = boosts
        self._rounded: nn.Module | None = None

    def reply_in_int8(self) -> None:
        """Losses stay exact."""
        words, width = self.weight.shape
        layer = nn.Linear(width, words, bias=False, device="meta")
        layer.weight, layer.bias = self.weight, self.bias
        round_for_replying(layer, self.weight.device)
        self._rounded = layer

    def forward(self, states: Tensor, targets: Targets | None = None) -> Tensor | tuple[Tensor, Tensor]:
        """Logits; or with targets, the weighted sum of their losses and each token's own loss."""
        if self.scale != 1:
            states = states * self.scale
        boosts = self._boosts(states) if self._boosts else None
        if targets is not None:
            return vocabulary_loss(states, self.weight, self.bias, targets, boosts)
        logits = self._rounded(states) if self._rounded else tiled_linear(states, self.weight, self.bias)
        return boosts.add_to(logits) if boosts else logits


def run_packed(lm: Any, ids: Tensor, positions: Tensor, packing: Packing, **options: Any) -> Any:
    """transformers' output, for one long row."""
    return lm.base_model(input_ids=ids[None], position_ids=positions[None], use_cache=False, packing=packing, **options)


def packed_states(lm: Any, ids: Tensor, positions: Tensor, packing: Packing) -> Tensor:
    """The final states, `(tokens, width)`."""
    states: Tensor = run_packed(lm, ids, positions, packing).last_hidden_state[0]
    return states
