"""The models. The trainer and the decoder know them only as `Model`."""

from edu_dist.models.base import DIALOGUES, Model, Phase, Rows
from edu_dist.models.edu import EDU
from edu_dist.models.prefix_lm import PrefixLM
from edu_dist.models.spec import Spec
from edu_dist.nn.dropout import Dropouts

__all__ = ["DIALOGUES", "Model", "Phase", "Rows", "Spec", "build"]


def build(spec: Spec, dropouts: Dropouts | None = None) -> Model:
    """A model whose weights are yet to be filled in."""
    return (PrefixLM if spec.stacks == "E" else EDU)(spec, dropouts or Dropouts())
