import json
import os
import shutil

import pytest

pytest.register_assert_rewrite("tests.gpu.support")


def pytest_runtest_logreport(report):
    """Under `make gpu-check`, each test's outcome and figures are written at once: its process may yet be killed."""
    if not (path := os.environ.get("EDU_DIST_GPU_FIGURES")) or (report.passed and report.when != "call"):
        return
    line = {"format_version": 1, "stage": os.environ["EDU_DIST_GPU_STAGE"], "test": report.nodeid}
    line |= {"outcome": report.outcome, "seconds": round(report.duration, 1), "figures": dict(report.user_properties)}
    if not report.passed:
        line["cause"] = report.longreprtext[-2000:]
    with open(path, "a") as stream:
        stream.write(json.dumps(line) + "\n")


@pytest.fixture(scope="session")
def model_3b(tmp_path_factory):
    """The default writer's size."""
    from tests.gpu.support import write_random_model

    folder = write_random_model(tmp_path_factory.mktemp("3b"), "chat-3b")
    yield folder
    shutil.rmtree(folder)
