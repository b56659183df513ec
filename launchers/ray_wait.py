"""python launchers/ray_wait.py HOST:PORT NODES

Waits until a Ray cluster has that many nodes.
"""

import sys

from edu_dist.common.errors import UserError
from edu_dist.sweep.cluster import wait_for_nodes

if __name__ == "__main__":
    try:
        wait_for_nodes(address=sys.argv[1], count=int(sys.argv[2]))
    except UserError as error:
        sys.exit(f"error: {error}")
