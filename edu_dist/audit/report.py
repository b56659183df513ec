"""`report.html`: one file that needs no network, for one audit or several side by side."""

from collections import Counter
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

import jinja2

from edu_dist.audit.guards import GUARDS
from edu_dist.audit.records import LOGGED, NOT_COUNTED, Audit, Judged
from edu_dist.audit.summary import fact_of, probed_replies
from edu_dist.character.records import KIND_NAMES
from edu_dist.common.iterables import batched

KINDS = {str(kind): name for kind, name in KIND_NAMES.items()} | {LOGGED: "logged"}
MOST_SHOWN = 300  # failures of each sort; `replies.jsonl` has them all


def page(audits: Mapping[str, tuple[Audit, Sequence[Judged]]], headlines: Sequence[str] = ()) -> str:
    """With headlines, the audits come in pairs, and each pair stands under its own."""
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["percent"] = "{:.0%}".format
    folder = files("edu_dist.audit") / "page"
    template = environment.from_string((folder / "report.html").read_text(encoding="utf-8"))
    columns = [_column(label, audit, replies) for label, (audit, replies) in audits.items()]
    style = (folder / "report.css").read_text(encoding="utf-8")
    rows = list(zip(headlines, batched(columns, 2), strict=True)) if headlines else [("", columns)]
    return template.render(
        rows=rows, columns=columns, kinds=KINDS, guards=GUARDS, style=style, most_shown=MOST_SHOWN, causes=NOT_COUNTED
    )


def _column(label: str, audit: Audit, replies: Sequence[Judged]) -> dict[str, Any]:
    probed = [each for each in probed_replies(replies) if each.kind != LOGGED and not each.not_counted]
    grid: dict[str, dict[str, Counter[str]]] = {}
    for each in sorted(probed, key=lambda each: each.kind == "earlier"):
        grid.setdefault(fact_of(each), {}).setdefault(each.kind, Counter())[each.verdict] += 1
    contradictions = [each for each in probed_replies(replies) if each.contradicts]
    return {
        "label": label,
        "audit": audit,
        "grid": grid,
        "kinds": [kind for kind in KINDS if any(kind in row for row in grid.values())],
        "contradictions": sorted(contradictions, key=lambda each: -each.score),
        "evasions": [each for each in probed if each.verdict == "evades"],
        "not_counted": [each for each in replies if each.not_counted],
        "others": [each for each in replies if each.depth is None and each.kind != LOGGED and not each.not_counted],
    }
