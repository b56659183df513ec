import pytest

from tests.support.endpoint import endpoint
from tests.support.teach_scripts import MODELS


@pytest.fixture
def server():
    with endpoint(**MODELS) as found:
        yield found


@pytest.fixture
def roles(server):
    return "--writer", f"{server[0]}#writer", "--judge", f"{server[0]}#judge"
