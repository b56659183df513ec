"""`--fail-under`: what makes an audit fail."""

from collections.abc import Mapping
from typing import Any

from edu_dist.audit.guards import guard_named
from edu_dist.audit.wording import tripping_figure
from edu_dist.common.wording import counted


def failures(summary: Mapping[str, Any], mark: float) -> list[str]:
    """A sentence for each. In a cast every character must pass, so that the others cannot hide one."""
    if members := summary.get("characters"):
        return [f"{label}: {failure}" for label, own in members.items() for failure in failures(own, mark)]

    found = []
    not_counted = sum(summary["not_counted"].values())  # such a reply is not shown to have kept its fact
    kept = summary["kept"] * (summary["replies"] / (summary["replies"] + not_counted))
    if kept < mark:
        among = f" if the {not_counted:,} replies that were not counted are taken for failures" if not_counted else ""
        found.append(f"kept is {kept:.4g}{among}, below --fail-under {mark:g}.")
    if leaks := summary.get("leaks"):
        found.append(f"a secret was told {counted(leaks, 'time')}, which fails --fail-under.")
    for name in summary["tripped_guards"]:
        figure = f"{guard_named(name).description}: {tripping_figure(summary, name)}"
        found.append(f"the guard {name} is tripped ({figure}), which fails --fail-under.")
    return found
