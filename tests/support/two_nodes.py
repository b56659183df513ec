"""Runs a command, with --address added, on a Ray cluster of two nodes with one CPU each. For `isolation.py`."""

import subprocess
import sys

from edu_dist.sweep.cluster import confine
from edu_dist.sweep.reaper import reaping

confine()
from ray.cluster_utils import Cluster  # noqa: E402

with reaping():
    node = {"num_cpus": 1, "object_store_memory": 100 << 20, "include_dashboard": False}
    cluster = Cluster(initialize_head=True, head_node_args=node)
    cluster.add_node(**node)
    code = subprocess.call([*sys.argv[1:], "--address", cluster.address])
    cluster.shutdown()
sys.exit(code)
