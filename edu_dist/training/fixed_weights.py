"""The weights that a run does not train. No checkpoint holds them, so they are read from the backbone each time."""

from collections.abc import Iterator

from torch import Tensor

from edu_dist.common import tensorfile
from edu_dist.common.errors import UserError
from edu_dist.training.plan import Plan


class FixedWeights:
    """Gives them one at a time. After the last, it raises if they are not those that the run began with."""

    def __init__(self, plan: Plan, checksum: int | None) -> None:
        """Without a `checksum`, the run begins now, and gets one."""
        self._plan = plan
        self.checksum = checksum

    def __iter__(self) -> Iterator[tuple[str, Tensor]]:
        model, config = self._plan.meta_model, self._plan.config
        found = 0
        for name, weight in model.fixed_weights(config.train.seed, config.model.pretrained):
            found = tensorfile.checksum(weight, found)
            yield name, weight
        if self.checksum not in (None, found):
            raise UserError(
                f"the frozen weights of {model.spec.backbone.name} have changed since this run began, and its "
                "checkpoints do not hold them. Put the earlier ones back, or set another run.dir."
            )
        self.checksum = found
