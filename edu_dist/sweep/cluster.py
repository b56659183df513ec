"""Starting a local Ray that stays on loopback and contacts nothing, or joining a cluster. Import this before Ray."""

import logging
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from edu_dist.common.errors import UserError, first_line
from edu_dist.sweep.reaper import reaping

# Ray reads these as it is imported, and its processes inherit them.
_QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",  # trials write their own TensorBoard files
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # it would kill trials; ours lets them save
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",  # between validations a trial reports only that it is alive
    "TUNE_WARN_INSUFFICENT_RESOURCE_THRESHOLD_S": "1000000000",
}
_OBJECT_STORE_BYTES = 100 << 20  # no tensor goes through Ray
_JOIN_SECONDS = 600


def confine() -> None:
    """Keep a Ray that this process starts on loopback. By default it finds its address through a public DNS address."""
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    silence()
    from ray._private import ray_constants

    if ray_constants.ENABLE_RAY_CLUSTER:
        raise UserError("this Ray cannot be kept on loopback. Start a cluster yourself, and pass --address.")


def silence() -> None:
    """Keep a Ray node that this process starts from contacting anything outside its cluster.

    Its API server asks cloud metadata addresses where it runs, even with usage statistics and the dashboard off, and a
    sweep has no use for it.
    """
    os.environ.update(_QUIET)
    from ray._private import node

    if not hasattr(node.Node, "start_api_server"):
        raise UserError("this Ray's API server cannot be turned off. Install the Ray that edu-dist requires.")
    node.Node.start_api_server = lambda *_, **__: None


@contextmanager
def connected(address: str | None) -> Iterator[dict[str, float]]:
    """Yields the cluster's resources."""
    with ExitStack() as stack:
        options: dict[str, object] = {"logging_level": logging.ERROR, "log_to_driver": False}
        if address:
            os.environ.update(_QUIET)
        else:
            confine()
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True))
            stack.enter_context(reaping())
            options |= {"include_dashboard": False, "object_store_memory": _OBJECT_STORE_BYTES, "_temp_dir": scratch}
        import ray

        stack.callback(ray.shutdown)
        try:
            ray.init(address or "local", **options)
        except ray.exceptions.AuthenticationError:
            advice = "Set RAY_AUTH_MODE=token, and RAY_AUTH_TOKEN to the cluster's token."
            raise UserError(f"Ray's authentication token is missing or wrong. {advice}") from None
        except (OSError, RuntimeError, ValueError) as error:
            raise UserError(
                f"cannot {f'join Ray at {address}' if address else 'start Ray'}: {first_line(error)}"
            ) from None
        yield ray.cluster_resources()


def start_node(arguments: Sequence[str]) -> None:
    """`ray start`, for a cluster that exists only to run sweeps."""
    silence()
    from ray.scripts.scripts import start

    start([*arguments, *(["--include-dashboard=false"] if "--head" in arguments else [])])


def wait_for_nodes(address: str, count: int) -> None:
    with connected(address):
        import ray

        deadline = time.monotonic() + _JOIN_SECONDS
        while (joined := sum(node["Alive"] for node in ray.nodes())) < count:
            if time.monotonic() > deadline:
                raise UserError(f"only {joined} of {count} nodes have joined Ray at {address} in {_JOIN_SECONDS} s.")
            time.sleep(1)
