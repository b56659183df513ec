"""One rank of `harness.train_many`. It carries out each order that appears in a folder, until it is killed."""

import gc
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
from edu_dist.training.plan import Plan
from edu_dist.training.record import settings_for
from edu_dist.training.run import train_on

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
            gc.collect()
            gc.freeze()  # as conftest.py does, and for the same reason
            config, choices = settings_for(recipe, settings)
            assert train_on(Plan.make(config, ranks.size, choices), ranks) == 0
        torch.distributed.barrier()
        order.with_suffix(".done").touch()
