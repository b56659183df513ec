"""Device placement, checked without a GPU: the `meta` device stands where CUDA would."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

META = torch.device("meta")
_COPIES = {"copy_", "_to_copy"}


class MixedDevicesError(AssertionError):
    pass


class OneDevice(TorchDispatchMode):
    """Raises on an operator whose tensors lie on two devices. `meta` itself lets many of those pass.

    CUDA accepts a host index, but copies it and waits, so that is flagged too. A host scalar costs nothing.
    Reading a value from the device raises by itself, since `meta` has none; with `may_read`, it reads False.
    """

    def __init__(self, may_read=False):
        super().__init__()
        self.operators, self._may_read = set(), may_read

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        name = operator.overloadpacket.__name__
        self.operators.add(name)
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        devices = {tensor.device.type for tensor in tensors if tensor.dim() or not tensor.is_cpu}
        if len(devices) > 1 and name not in _COPIES:
            raise MixedDevicesError(f"{name} has tensors on {sorted(devices)}")
        if self._may_read and name == "_local_scalar_dense" and args[0].is_meta:
            return False
        return operator(*args, **kwargs or {})
