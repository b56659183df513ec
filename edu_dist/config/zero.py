"""The ZeRO and offload settings that the `deepspeed` key names."""

import json
from pathlib import Path
from typing import Any

from edu_dist.common.errors import UserError, first_line, suggest

_PACKAGE = Path(__file__).parent.parent
# Inside the package once installed from a wheel; beside it in a checkout.
DS_CONFIGS = _PACKAGE / "ds_configs" if (_PACKAGE / "ds_configs").is_dir() else _PACKAGE.parent / "ds_configs"

# Each setting has one source, so a DeepSpeed file may not repeat what a config key decides.
OWNED_BY = {
    "train_batch_size": "train.batch_size",
    "train_micro_batch_size_per_gpu": "train.micro_batch_size",
    "gradient_accumulation_steps": "train.micro_batch_size",
    "gradient_clipping": "train.clip_norm",
    "optimizer": "train.lr and train.weight_decay",
    "scheduler": "train.lr and train.ramp_steps",
    "fp16": "train.precision",
    "bf16": "train.precision",
    "torch_autocast": "train.precision",
}


def zero_settings(name: str | None, ranks: int = 1) -> dict[str, Any]:
    """Read a shipped DeepSpeed file, or the user's own."""
    name = name or ("zero2" if ranks > 1 else "zero0")  # one rank has nothing to partition, and would only copy
    shipped = {path.stem: path for path in sorted(DS_CONFIGS.glob("*.json"))}
    path = shipped.get(name.lower(), Path(name))
    if not path.is_file():
        raise UserError(f"deepspeed={name}: not a file, nor one of {', '.join(shipped)}.{suggest(name, shipped)}")
    try:
        settings = json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path}: not valid JSON: {first_line(error)}.") from None
    zero = settings.get("zero_optimization") if isinstance(settings, dict) else None
    if not isinstance(zero, dict) or zero.get("stage") not in (0, 1, 2, 3):
        raise UserError(f'{path}: needs "zero_optimization" with a "stage" from 0 to 3.')
    for key in settings:
        if key in OWNED_BY:
            raise UserError(f'{path}: remove "{key}"; it is set by {OWNED_BY[key]}.')
        if key != "zero_optimization":
            raise UserError(f'{path}: remove "{key}"; this file holds "zero_optimization" only.')
    if "nvme" in json.dumps([zero.get("offload_optimizer"), zero.get("offload_param")]):
        raise UserError(f'{path}: offloading to NVMe is not supported. Use "device": "cpu".')
    return dict(zero)
