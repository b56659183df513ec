"""TensorBoard's records for scalars, text and hyperparameters."""

import textwrap
from collections.abc import Mapping

from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.plugins.text.summary_v2 import text_pb

from edu_dist.config import Config, flatten


def scalars(values: Mapping[str, float]) -> Summary:
    return Summary(value=[Summary.Value(tag=tag, simple_value=value) for tag, value in values.items()])


def text(tag: str, content: str) -> Summary:
    """TensorBoard renders Markdown and HTML. In an indented block, users' text stays text."""
    return text_pb(tag, textwrap.indent("\n".join(content.splitlines()), "    ", lambda line: True))


def hyperparameters(config: Config) -> Summary:
    """One row of the HParams tab."""
    settings = {key: value for key, value in flatten(config).items() if value is not None and key != "run.dir"}
    return hparams_pb(settings, trial_id=config.run.dir)
