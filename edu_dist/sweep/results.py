"""The end of a sweep: its ranking, as a table, as JSON and as a picture, and the winning settings."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from edu_dist.common.files import replacing, write_text
from edu_dist.config import dump, flatten
from edu_dist.config.metric import PERPLEXITY
from edu_dist.sweep.folder import SweepFolder, Trial, describe
from edu_dist.training.record import METRICS, MODEL, logged

FORMAT_VERSION = 1
RESULTS, BEST, HEAT_MAP = "results.json", "best.yaml", "heatmap.png"
TrialResult = dict[str, Any]


def publish(folder: SweepFolder) -> TrialResult | None:
    """Writes and prints the results, and returns the best trial. Only a finished one can be that."""
    by_name = {trial.name: _result(folder, trial) for trial in folder.trials}
    results = list(by_name.values())
    ranked = [by_name[trial.name] for trial in folder.ranked(folder.trials)]
    best = ranked[0] if ranked[0]["status"] == "finished" else None
    stored = {"format_version": FORMAT_VERSION, "metric": folder.metric.name, "trials": results, "best": best}
    write_text(folder.path / RESULTS, json.dumps(stored, indent=2, ensure_ascii=False))
    if best:
        write_text(folder.path / BEST, dump(folder.base.config(best["overrides"] | {"run.dir": "runs/best"})))
        _heat_map(folder, results, folder.path / HEAT_MAP)

    _print_table(ranked, folder.metric.name)
    if best:
        print(f"best: {describe(best['overrides'])}\nmodel: {Path(best['run_dir'], MODEL)}")
        print(f"also in {folder.path}: {RESULTS}, {HEAT_MAP}, and the winning settings as {BEST}")
    return best


def _print_table(ranked: list[TrialResult], metric: str) -> None:
    """Beside any other metric, the perplexity shows what that has cost."""
    columns = {metric: "metric", PERPLEXITY: PERPLEXITY}
    titles = "  ".join(f"{title:>10}" for title in columns)
    print(f"{'':>4}  {titles}  {'steps':>7}  {'status':<10}  settings")
    for place, each in enumerate(ranked, 1):
        cells = {title: "" if each[key] is None else f"{each[key]:.5g}" for title, key in columns.items()}
        scores = "  ".join(cell.rjust(max(len(title), 10)) for title, cell in cells.items())
        cause = each["cause"]
        settings = describe(each["overrides"]) + (f"  ({cause})" if cause else "")
        print(f"{place:>4}  {scores}  {each['steps']:>7,}  {each['status']:<10}  {settings}")


def _result(folder: SweepFolder, trial: Trial) -> TrialResult:
    metrics = folder.run_dir(trial) / METRICS
    best = folder.best_validation(trial) if trial.status in ("finished", "stopped") else None
    return {
        "overrides": trial.overrides,
        "metric": best[folder.metric.name] if best else None,
        PERPLEXITY: best[PERPLEXITY] if best else None,
        "run_dir": str(folder.run_dir(trial)),
        "status": trial.status,
        "cause": trial.cause,
        "steps": len(logged(metrics, "loss")),
    }


def _heat_map(folder: SweepFolder, results: list[TrialResult], path: Path) -> None:
    """The last key runs across, and all the others down."""
    from matplotlib.colors import LogNorm
    from matplotlib.figure import Figure

    keys = list(dict.fromkeys(key for each in results for key in each["overrides"]))
    cells = {}
    for each in results:
        settings = flatten(folder.base.config(each["overrides"]))
        cells[tuple(settings[key] for key in keys[:-1]), tuple(settings[key] for key in keys[-1:])] = each
    rows, columns = (sorted(set(side), key=_natural) for side in zip(*cells, strict=True))
    found = [[cells.get((row, column), {}).get("metric") for column in columns] for row in rows]
    scores = np.array(found, float)  # a missing one is NaN, which gets no colour

    figure = Figure((3 + 1.1 * len(columns), 1.6 + 0.55 * len(rows)), layout="constrained")
    axes = figure.subplots()
    if folder.metric.higher_is_better:
        axes.imshow(scores, cmap="YlGn", aspect="auto", alpha=0.6)
        axes.set_title(f"{folder.metric.name} (higher is better)")
    else:
        axes.imshow(scores, cmap="YlGn_r", norm=LogNorm(), aspect="auto", alpha=0.6)
        axes.set_title("Validation perplexity (lower is better)")
    for (row, column), each in cells.items():
        lines = [] if each["metric"] is None else [f"{each['metric']:.4g}"]
        if each["status"] != "finished":
            lines.append(each["status"])
        axes.text(columns.index(column), rows.index(row), "\n".join(lines), ha="center", va="center")
    for axis, values, names in ((axes.xaxis, columns, keys[-1:]), (axes.yaxis, rows, keys[:-1])):
        axis.set_ticks(range(len(values)), [", ".join(map(str, each)) for each in values], parse_math=False)
        axis.set_label_text(", ".join(names))
    with replacing(path) as stream:
        figure.savefig(stream, format="png", dpi=130)


def _natural(values: tuple[Any, ...]) -> list[tuple[float, str]]:
    return [(value, "") if isinstance(value, int | float) else (0, str(value)) for value in values]
