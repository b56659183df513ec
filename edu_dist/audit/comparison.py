"""Several audits in one table, each tested against the first. The unit of the test is the fact."""

from collections.abc import Mapping, Sequence

from edu_dist.audit.records import Audit, Judged
from edu_dist.common.console import warn
from edu_dist.evaluation.measurement import Measurement
from edu_dist.evaluation.significance import bootstrap_test
from edu_dist.evaluation.tables import Table

_SHARES = ("kept", "contradicted", "evaded")


def compare(audits: Mapping[str, tuple[Audit, Sequence[Judged]]]) -> Table:
    (base_name, (base, _)), *others = audits.items()
    paired = [name for name, (audit, _) in others if _can_be_paired(name, audit, base_name, base)]
    table = [["metric", "system", "value", "low", "high", "p (by fact)"]]
    for share in _SHARES:
        for name, (audit, _) in audits.items():
            if share in audit.summary:
                interval = [f"{end:.4g}" for end in audit.summary["interval_95"]] if share == "kept" else ["", ""]
                p = f"{p_value(share, base, audit):.2g}" if name in paired else ""
                table.append([share, name, f"{audit.summary[share]:.4g}", *interval, p])
    for guard in dict.fromkeys(guard for audit, _ in audits.values() for guard in audit.summary["guards"]):
        for name, (audit, _) in audits.items():
            if guard in audit.summary["guards"]:
                table.append([guard, name, f"{audit.summary['guards'][guard]:.4g}", "", "", ""])
    for name, (audit, _) in audits.items():
        if tripped := audit.summary["tripped_guards"]:
            warn(f"{name} trips guards, so read its replies before its score: {', '.join(tripped)}.")
    return table


def _can_be_paired(name: str, audit: Audit, base_name: str, base: Audit) -> bool:
    cause = None
    if not (audit.probes_fingerprint and base.probes_fingerprint):
        cause = "logged conversations answer no probes"
    elif audit.probes_fingerprint != base.probes_fingerprint:
        cause = "their personas, probes or depths differ"
    elif _judge_of(audit, base) != _judge_of(base, audit):
        cause = "their judges differ"
    if cause:
        warn(f"{name} has no test against {base_name}: {cause}.")
    return cause is None


def _judge_of(audit: Audit, other: Audit) -> str:
    """What its files held, if both audits record that; and else its name."""
    return audit.made_from["judge"] if audit.made_from and other.made_from else audit.judge


def p_value(share: str, first: Audit, second: Audit) -> float:
    facts = [fact for fact in first.summary["by_fact"] if fact in second.summary["by_fact"]]
    rows = ([audit.summary["by_fact"][fact][share] for fact in facts] for audit in (first, second))
    return bootstrap_test(*(Measurement(kind="mean", definition=share, rows=each) for each in rows))
