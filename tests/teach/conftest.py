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


@pytest.fixture(autouse=True)
def primed(tmp_path, monkeypatch):
    """Where primed models are kept, in place of the user's own cache."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "users-cache"))
    return tmp_path / "users-cache/edu-dist/primed"
