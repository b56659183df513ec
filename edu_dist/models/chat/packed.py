"""Running transformers' language model on packed tokens."""

from typing import Any

from torch import Tensor, nn

from edu_dist.nn.basic import linear
from edu_dist.nn.losses import Targets, vocabulary_loss
from edu_dist.nn.packed_lm import Packing


class PackedHead(nn.Module):
    """The model's own output layer, with our loss, which never holds all the logits."""

    def __init__(self, output_layer: Any) -> None:
        super().__init__()
        # Parameters of this module too, so that ZeRO-3 gathers them for `forward`.
        self.weight = output_layer.weight
        self.bias = output_layer.bias

    def forward(self, states: Tensor, targets: Targets | None = None) -> Tensor | tuple[Tensor, Tensor]:
        """Logits; or with targets, the weighted sum of their losses and each token's own loss."""
        if targets is None:
            return linear(states, self.weight, self.bias)
        return vocabulary_loss(states, self.weight, self.bias, targets)


def packed_states(lm: Any, ids: Tensor, positions: Tensor, packing: Packing) -> Tensor:
    """The final states, `(tokens, width)`."""
    output = lm.base_model(input_ids=ids[None], position_ids=positions[None], use_cache=False, packing=packing)
    states: Tensor = output.last_hidden_state[0]
    return states
