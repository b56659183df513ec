"""`report.html`: one file that needs no network. `page/` has its template, style and script."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files

import jinja2

from edu_dist.audit import comparison, report_data, wording
from edu_dist.audit.corrections import CORRECTIONS
from edu_dist.audit.guards import guard_named
from edu_dist.audit.report_data import Side, View, kind_name
from edu_dist.common.wording import counted

_SCRIPTS = ("elements.js", "verdicts.js", "replies.js", "marks.js", "report.js")  # they become one, in this order


def page(views: Sequence[View], overview: str = "") -> str:
    """It shows one view at a time, below the `overview`."""
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.filters |= {"percent": wording.percent, "kind_name": kind_name, "guard": guard_named}
    style = _read("report.css")
    script = "\n".join(map(_read, _SCRIPTS))
    return environment.from_string(_read("report.html")).render(
        views=views,
        overview=overview,
        data=report_data.of_views(views),
        style=style,
        script=script,
        policy=_policy(style, script),
        headline=wording.headline,
        tripping_figure=wording.tripping_figure,
        difference=_difference,
        obstacles=comparison.obstacles,
        corrections_file=CORRECTIONS,
    )


def _difference(first: Side, second: Side) -> str:
    """A comparison's headline."""
    if first.audit.is_of_logs or second.audit.is_of_logs:
        return f"{second.label} beside {first.label}"
    one, other = first.audit.summary, second.audit.summary
    sentences = [
        f"{second.label} kept its facts in {wording.percent(other['kept'])} of replies, "
        f"and {first.label} in {wording.percent(one['kept'])}."
    ]
    if not comparison.obstacles(first.audit, second.audit):
        sentences.append(comparison.against_chance(one, other))
    if newly_tripped := set(other["tripped_guards"]) - set(one["tripped_guards"]):
        sentences.append(f"{second.label} fails {counted(len(newly_tripped), 'check')} that {first.label} does not.")
    return " ".join(sentences)


def _policy(style: str, script: str) -> str:
    """Only this style and this script apply. Nothing is fetched, and the script cannot turn text into markup."""
    return (
        f"default-src 'none'; style-src '{_hash(style)}'; script-src '{_hash(script)}'; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )


def _hash(text: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"


def _read(name: str) -> str:
    return (files("edu_dist.audit") / "page" / name).read_text(encoding="utf-8")
