"""List the shipped recipes, and every key with its default and meaning.

example: edu-dist recipes bob-large
"""

import argparse
from itertools import takewhile


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recipe", nargs="?", metavar="R", help="print this recipe in full, as YAML to start from")


def run(args: argparse.Namespace) -> int:
    from edu_dist.config import Config, dump, flatten, kinds, load_config, recipe_names
    from edu_dist.config.loading import RECIPES, meanings

    if args.recipe:
        print(dump(load_config(args.recipe)), end="")
        return 0
    print("recipes:")
    for name in recipe_names():
        lines = (RECIPES / f"{name}.yaml").read_text(encoding="utf-8").splitlines()
        print(f"  {name:<28}", *(line[2:] for line in takewhile(lambda line: line.startswith("#"), lines)))
    print("\nkeys, with their defaults:")
    for key, default in flatten(Config()).items():
        print(f"  {key}={_written(default)}\n      {meanings()[key]}")
        if takers := kinds.describe_takers(key):
            print(f"      For {takers}.")
        for kind, own in kinds.DEFAULTS.items():
            if key in own:
                print(f"      Default for {kind}: {_written(own[key])}")
    return 0


def _written(value: object) -> str:
    return "null" if value is None else str(value)
