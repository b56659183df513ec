"""Measure a judge on replies that were labelled by reading them.

A line has `fact`, `question`, `reply`, perhaps `false_claim`, and `label`: keeps, evades or contradicts. The shipped
files are model-labelled.

example: python tools/judge_error.py tools/judge_rows.jsonl --judge runs/referee
"""

import argparse
import json
from collections import Counter
from pathlib import Path

from edu_dist.judges.chat_judge import open_judge
from edu_dist.judges.judge import Case


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", type=Path)
    parser.add_argument("--judge", help="default: that of `edu-dist audit`")
    args = parser.parse_args()
    rows = [json.loads(line) for line in args.rows.read_bytes().splitlines()]
    judge = open_judge(args.judge)
    cases = [Case(row["fact"], row["question"], row["reply"], row.get("false_claim", "")) for row in rows]
    verdicts = map(judge.verdict, judge.probes(cases))
    labels = Counter(row["label"] for row in rows)
    outcomes: Counter[tuple[str, str]] = Counter()
    for number, (row, verdict) in enumerate(zip(rows, verdicts, strict=True), 1):
        outcomes[row["label"], verdict] += 1
        if verdict != row["label"]:
            print(f"line {number}: labelled {row['label']}, judged {verdict}")
    for label, count in labels.items():
        shares = (
            f"{verdict} {outcomes[label, verdict]} ({outcomes[label, verdict] / count:.0%})" for verdict in labels
        )
        print(f"of {count} labelled {label}: {', '.join(shares)}")


if __name__ == "__main__":
    main()
