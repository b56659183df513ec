"""Gather what an isolated GPU node lacks for `make gpu-check`, into .gpu-wheels/. This needs the network.

example: python tools/gpu_wheels.py --python 3.12 --cuda 13.0
"""

import argparse
import subprocess
import sys

from gpu import wheels

MOST_MIB = 64  # of the wheels and the tree together, so that they can be sent as one small upload
_MIB = 2**20


def tree_bytes() -> int:
    """Of the files that git does not ignore."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    paths = (wheels.ROOT / name for name in subprocess.check_output(listing, cwd=wheels.ROOT, text=True).split("\0"))
    return sum(path.stat().st_size for path in paths if path.is_file())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--python", default="3.12", metavar="X.Y", help="the node's Python (default: 3.12)")
    parser.add_argument("--cuda", default="13.0", metavar="X.Y", help="its torch.version.cuda (default: 13.0)")
    parser.add_argument("--machine", default="x86_64", choices=["x86_64", "aarch64"], help="(default: x86_64)")
    args = parser.parse_args()
    try:
        wheels.gather(args.python, args.cuda, args.machine)
        tree = tree_bytes() / _MIB
    except (subprocess.CalledProcessError, ValueError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    sizes = [path.stat().st_size / _MIB for path in wheels.FOLDER.glob("*.whl")]
    print(f"{wheels.FOLDER}: {len(sizes)} wheels, {sum(sizes):.1f} MiB; with the tree, {sum(sizes) + tree:.1f} MiB")
    if sum(sizes) + tree >= MOST_MIB:
        print(
            f"error: that is over {MOST_MIB} MiB. Remove wheels that the node has, such as scipy.",
            file=sys.stderr,
        )
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
