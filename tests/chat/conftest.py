import pytest

from tests.support.builders import make_shards
from tests.support.chat import DIALOGUES


@pytest.fixture(scope="module")
def settings(tmp_path_factory, llama):
    """Nine sequences, so that an epoch ends with a single one, and a second rank with none."""
    shards = make_shards(tmp_path_factory.mktemp("shards"), llama, DIALOGUES[:9], DIALOGUES[9:])
    sizes = ["train.max_steps=5", "checkpoint.every_steps=1", "checkpoint.keep=9", "data.max_response_tokens=24"]
    return [f"data.shards={shards}", f"model.backbone={llama}", "train.precision=fp32", "train.lr=3e-3", *sizes]


@pytest.fixture(scope="module")
def chat(train, settings):
    return lambda folder, *more, **options: train(folder, *settings, *more, recipe="chat-small", **options)
