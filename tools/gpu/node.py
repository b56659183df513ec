"""Prints what the node has, as one JSON object. It runs with the wheels in place, so it sees what the stages will."""

import json
import os
import platform
import shutil
import tempfile
from importlib.metadata import version

import torch

PACKAGES = ["torch", "transformers", "peft", "deepspeed", "bitsandbytes"]

if __name__ == "__main__":
    gpus = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
    node = {
        "gpus": [f"{gpu.name}, sm_{gpu.major}{gpu.minor}, {gpu.total_memory / 2**30:.0f} GiB" for gpu in gpus],
        "cuda": torch.version.cuda,
        "cores": os.cpu_count(),
        "free_disk_gib": shutil.disk_usage(tempfile.gettempdir()).free // 2**30,
        "python": platform.python_version(),
    }
    print(json.dumps(node | {name: version(name) for name in PACKAGES}))
