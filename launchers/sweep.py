"""python launchers/sweep.py --recipe R [--grid key=a,b]... --out DIR key=value..."""

import sys

from edu_dist.cli import main

if __name__ == "__main__":
    sys.exit(main(["sweep", *sys.argv[1:]]))
