"""Print a corpus as it is understood, one JSON line for each example.

example: edu-dist show valid_self_original.txt | head -3
"""

import argparse
import sys

from edu_dist import corpora
from edu_dist.cli.arguments import add_reading, reading
from edu_dist.common.console import print_json
from edu_dist.corpora import locate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="a file, folder, glob or data set")
    add_reading(parser)


def run(args: argparse.Namespace) -> int:
    for source in locate.sources(args.files, reading(args)):
        for record in corpora.read(source):
            for example in record.examples():
                print_json(example)
        sys.stdout.flush()
        for line in source.skip_report():
            print(line, file=sys.stderr)
    return 0
