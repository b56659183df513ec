import json

import pytest

from tests.support.endpoint import endpoint
from tests.support.scripts import MODELS, PERSONA


@pytest.fixture
def server():
    with endpoint(**MODELS) as found:
        yield found


@pytest.fixture
def audit(cli, server, tmp_path):
    """Gives the exit code, the summary and the error output."""
    url, _ = server

    def run(model, *flags, out=None, persona=PERSONA, writer="writer"):
        flags += () if "--probes" in flags else ("--writer", f"{url}#{writer}")
        name = f"{url}#{model}" if isinstance(model, str) else model
        words = [name, "--persona", persona, "--judge", f"{url}#judge", "--depths=0,4", "--json", *flags]
        code, printed, err = cli("audit", *words, "--out", out or tmp_path / model)
        return code, json.loads(printed or "null"), err

    return run
