"""One rank of `harness.train_many`."""

import json
import sys
from pathlib import Path

from edu_dist.processes import hardware
from edu_dist.processes.placement import Placement
from edu_dist.processes.ranks import joined
from edu_dist.training.plan import Plan
from edu_dist.training.record import settings_for
from edu_dist.training.run import train_on

placement = Placement.from_environment()
hardware.share_cores(placement)
with joined(placement, hardware.device_for(placement)) as ranks:
    recipe, runs = json.loads(Path(sys.argv[-1]).read_text())
    for settings in runs:
        config, choices = settings_for(recipe, settings)
        assert train_on(Plan.make(config, ranks.size, choices), ranks) == 0
