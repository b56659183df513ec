"""`torch.compile`, set up for layers whose token count changes at every step."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

# Each kind of layer compiles once, and again for each mix of sizes that are 1, as in a batch of one row.
_MOST_COMPILATIONS = 128


@cache
def compiled(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """A layer's weights are inputs of the graph, so all layers of one kind share it."""
    from torch._dynamo import config as dynamo
    from torch._functorch import config as autograd
    from torch.fx.experimental import _config as shapes

    dynamo.recompile_limit = _MOST_COMPILATIONS
    dynamo.specialize_float = True  # dropout rates and epsilons are constants
    shapes.use_duck_shape = False  # sizes that are equal in the first batch need not stay so
    # A transposed weight that is saved for the backward pass would keep the whole weight alive under ZeRO-3.
    autograd.recompute_views = True
    # With `fullgraph`, a layer that cannot compile is an error. If it ran eagerly on one rank alone, its gradients
    # would arrive in another order there, and ZeRO-2 would silently mix them up.
    return torch.compile(function, dynamic=True, fullgraph=True)
