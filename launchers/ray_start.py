"""python launchers/ray_start.py ARGUMENTS

`ray start`, without the API server, which asks cloud metadata addresses where it runs.
"""

import sys

from edu_dist.sweep.cluster import start_node

if __name__ == "__main__":
    start_node(sys.argv[1:])
