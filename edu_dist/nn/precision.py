"""Which floating-point types and kernels a device computes well."""

import torch

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
INT8 = "int8"  # a precision for replying: a chat model's linear layers have it, and all else is in fp32
FASTEST = "fastest"  # another, which is int8 where that pays, and otherwise `auto`


def computes_well(dtype: torch.dtype, device: torch.device) -> bool:
    if dtype == torch.float32:
        return True
    if device.type == "cuda":
        return dtype == torch.float16 or torch.cuda.is_bf16_supported(including_emulation=False)
    # Without these instructions bf16 is emulated, and several times slower than fp32.
    return dtype == torch.bfloat16 and (torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


def for_inference(precision: str, stored: torch.dtype, device: torch.device) -> torch.dtype:
    """`auto` never turns bf16 into fp16, whose range such a model may exceed."""
    if precision == INT8:
        return torch.float32
    if precision not in ("auto", FASTEST):
        return DTYPES[precision]
    return stored if computes_well(stored, device) else torch.float32


def name_of(dtype: torch.dtype) -> str:
    return next(name for name, each in DTYPES.items() if each == dtype)


def avoid_cudnn_attention() -> None:
    """On Hopper, SDPA prefers cuDNN, which builds a plan for each new shape, and may round the dropout rate."""
    torch.backends.cuda.enable_cudnn_sdp(False)
