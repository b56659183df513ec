"""One rank of `harness.train_many`. It carries out each order that appears in a folder, until it is killed."""

import json
import os
import sys
import time
from itertools import count
from pathlib import Path

import torch

from edu_dist.processes import hardware
from edu_dist.processes.placement import Placement
from edu_dist.processes.ranks import joined
from tests.support.in_process import train_here

placement = Placement.from_environment()
hardware.share_cores(placement)
with joined(placement, hardware.device_for(placement)) as ranks:
    for number in count():
        order = Path(sys.argv[-1], f"{number}.json")
        while not order.exists():
            if not order.parent.exists():
                sys.exit()
            time.sleep(0.2)
        folder, recipe, runs = json.loads(order.read_text())
        os.chdir(folder)
        for settings in runs:
            assert train_here(ranks, recipe, settings) == 0
        torch.distributed.barrier()
        order.with_suffix(".done").touch()
