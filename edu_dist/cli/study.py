"""Train a study's variants over seeds, score them, and write its tables and figures. The same command resumes.

example: edu-dist study small --out runs/small train=corpora/train.txt
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from edu_dist.cli.arguments import add_trial_resources, trial_resources
from edu_dist.common.console import say, warn
from edu_dist.common.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("study", type=Path, metavar="STUDY", help="a YAML file, or a shipped study: convai2, personaldialog, small")
    add("inputs", nargs="*", metavar="name=value", help="in place of the file's inputs")
    add("--out", type=Path, metavar="DIR", help="the study's folder (default: runs/<the file's name>)")
    add("--only", action="append", default=[], metavar="NAME", help="a table or figure; only what it needs is run")
    add("--dry-run", action="store_true", help="check the file and print the plan, and neither train nor write")
    add_trial_resources(parser)


def run(args: argparse.Namespace) -> int:
    from edu_dist.cli import verb_parser
    from edu_dist.study import design

    study = design.read(design.locate(args.study)).narrowed(args.only, args.inputs)
    out = args.out or Path("runs", args.study.stem)

    from edu_dist.common.locks import locked
    from edu_dist.processes.placement import STOPPED_EXIT_CODE
    from edu_dist.study.runner import Runner
    from edu_dist.study.tables_and_figures import publish

    runner = Runner(study, out, trial_resources(args), verb_parser)
    if runner.missing_files:
        named = {value: f"{name}={value}" for name, value in study.inputs.items()}
        listed = ", ".join(named.get(file, file) for file in runner.missing_files)
        message = f"no such file: {listed}. Give each one's place as name=FILE."
        if not args.dry_run:
            raise UserError(message)
        warn(message)
    if args.dry_run:
        with TemporaryDirectory() as scratch:
            for line in runner.plan(Path(scratch)):
                print(line, flush=True)
        if runner.unplanned:
            warn(f"{', '.join(runner.unplanned)} could not be planned, and would not run. --only can leave them out.")
        return 0
    with locked(out):
        if (models := runner.train()) is None:
            say("The study was stopped. The same command resumes it.")
            return STOPPED_EXIT_CODE
        print(publish(study, models, runner.score(models), out))
    say(f"The tables and figures are in {out}.")
    if short := [name for name, seeds in models.items() if len(seeds) < len(study.seeds_of(name))]:
        raise UserError(f"runs of {', '.join(short)} did not finish, and the tables lack them.")
    return 0
