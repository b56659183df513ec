"""Carrying a study out, from wherever its folder stands: shards, referees, training and scores."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import torch

from edu_dist.common.console import say, warn
from edu_dist.common.errors import UserError
from edu_dist.evaluation.report import Report
from edu_dist.study.commands import Command, ParserFor, filled
from edu_dist.study.design import Study, placeholders
from edu_dist.study.sizes import Sizes
from edu_dist.sweep.folder import SweepFolder
from edu_dist.sweep.grid import Base
from edu_dist.sweep.launch import ResourceRequest, run_on_ray
from edu_dist.training.record import MODEL

Scored = tuple[str, ...]
Models = dict[str, dict[int, Path]]  # by variant and seed
Reports = dict[tuple[str, Scored], dict[int, Report]]  # by variant and evaluations, and by seed
_OURS = ("data.shards", "run.dir", "train.seed")


class Runner:
    """Building one checks every setting and flag, and writes nothing."""

    def __init__(self, study: Study, out: Path, resources: ResourceRequest, parser_for: ParserFor) -> None:
        self._command = partial(Command, parser_for=parser_for)
        self.unplanned: list[str] = []
        self._study = study
        self._out = out.resolve()
        self._resources = resources
        self._scorings = list(dict.fromkeys((cell.variant, cell.scored) for cell in study.cells()))
        mentioned = {name for _, scored in self._scorings for name in placeholders(self._words(scored))}
        self._shards = {
            name: self._command("prepare", name, filled(study.shards[name], study.inputs), self._out / "shards")
            for name in dict.fromkeys(variant.shards for variant in study.variants.values())
        }
        self._referees = {
            name: self._command("referee", name, filled(words, study.inputs), self._out / "referees")
            for name, words in study.referees.items()
            if name in mentioned
        }
        evaluations = [self._evaluation(variant, scored, 0, Path(MODEL)) for variant, scored in self._scorings]
        commands = [*self._shards.values(), *self._referees.values(), *evaluations]
        shown = filled([each.data for each in study.examples.values()], study.inputs)
        missing = [name for name in shown if not Path(name).expanduser().exists()]
        self.missing_files = sorted({*missing, *(name for command in commands for name in command.missing_files())})
        self._bases = {name: self._base(name) for name in study.variants}

    def plan(self, scratch: Path) -> Iterator[str]:
        sizes = Sizes(scratch, self._resources.ranks)
        for name, base in self._bases.items():
            seeds = ", ".join(map(str, self._study.seeds_of(name)))
            try:
                size = sizes.describe(base, self._shards[self._study.variants[name].shards])
            except UserError as error:  # such as a backbone that cannot be had
                self.unplanned.append(name)
                size = f"cannot be planned: {error}"
            yield f"{name}: {base.recipe}, seeds {seeds}; {size}"
        runs = sum(len(self._study.seeds_of(name)) for name in self._bases)
        evaluations = sum(len(self._study.seeds_of(name)) for name, _ in self._scorings)
        counts = {"shard sets": len(self._shards), "referees": len(self._referees), "runs": runs}
        yield "; ".join(f"{name}: {count}" for name, count in (counts | {"evaluations": evaluations}).items())
        yield f"tables and figures: {', '.join(self._study.tables_and_figures)}"

    def train(self) -> Models | None:
        """The models of the runs that ended well, or None if the study was told to stop."""
        for command in self._shards.values():
            command.run()
        folders = {name: self._sweep(name) for name in self._bases}
        for command in self._referees.values():
            command.run()
        trials = [trial for folder in folders.values() for trial in folder.trials]
        if waiting := sum(trial.status == "unfinished" for trial in trials):
            say(f"{waiting} of {len(trials)} runs to train, in {self._out / 'variants'}")
            run_on_ray(list(folders.values()), self._resources, self._out)
        models: Models = {name: {} for name in folders}
        for name, folder in folders.items():
            folder.refresh()
            folder.tidy()
            for trial in folder.trials:
                seed = trial.overrides["train.seed"]
                if trial.status == "finished" and seed in self._study.seeds_of(name):
                    models[name][seed] = folder.run_dir(trial) / MODEL
                elif trial.cause:
                    warn(f"{name}, seed {seed}, {trial.status}, and is left out: {trial.cause}")
        return None if any(trial.status == "unfinished" for trial in trials) else models

    def score(self, models: Models) -> Reports:
        commands = {
            (variant, scored): {seed: self._evaluation(variant, scored, seed, m) for seed, m in models[variant].items()}
            for variant, scored in self._scorings
        }
        _side_by_side([command for seeds in commands.values() for command in seeds.values()])
        return {key: {seed: Report.read(each.out) for seed, each in seeds.items()} for key, seeds in commands.items()}

    def _words(self, scored: Scored) -> list[str]:
        return [word for name in scored for word in self._study.evaluations[name]]

    def _evaluation(self, variant: str, scored: Scored, seed: int, model: Path) -> Command:
        values = self._study.inputs | {name: str(command.out) for name, command in self._referees.items()}
        words = [str(model), *filled(self._words(scored), values)]
        return self._command("evaluate", f"{'+'.join(scored)}-seed{seed}", words, self._out / "evaluations" / variant)

    def _base(self, name: str) -> Base:
        variant = self._study.variants[name]
        settings = filled([*self._study.settings, *variant.settings], self._study.inputs)
        if taken := [key for setting in settings if (key := setting.partition("=")[0].lower()) in _OURS]:
            raise UserError(f"variant {name}: the study chooses {taken[0]}. Leave it out.")
        base = Base(variant.recipe, [*settings, f"data.shards={self._shards[variant.shards].out}"])
        try:
            base.unchecked({})
        except UserError as error:
            raise UserError(f"variant {name}: {error}") from None
        return base

    def _sweep(self, name: str) -> SweepFolder:
        path = self._out / "variants" / name
        path.mkdir(parents=True, exist_ok=True)
        try:
            folder = SweepFolder(path, self._bases[name], has_winner=False)
            folder.add([{"train.seed": seed} for seed in self._study.seeds_of(name)], self._resources.ranks)
        except UserError as error:
            raise UserError(f"variant {name}: {error}") from None
        return folder


def _side_by_side(commands: Sequence[Command]) -> None:
    """One at a time on a GPU; else they share the cores."""
    waiting = list({command.out: command for command in commands if not command.done}.values())
    cores = len(os.sched_getaffinity(0))
    workers = 1 if torch.cuda.is_available() else max(1, min(cores, len(waiting)))
    threads = {"OMP_NUM_THREADS": str(cores // workers)}
    with ThreadPoolExecutor(workers) as pool:
        list(pool.map(lambda command: command.run(threads), waiting))  # an error cancels those that have not begun
