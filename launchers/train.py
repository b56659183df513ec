"""deepspeed [--num_gpus N] launchers/train.py --recipe R key=value...

The same script runs under torchrun, under srun, and alone.
"""

import sys

from edu_dist.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
