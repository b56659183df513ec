import json
import re

import pytest

from edu_dist.corpora import LABELS, synthetic
from edu_dist.judges.chat_judge import open_judge
from tests.support.builders import write_records
from tests.support.harness import EDU_DIST, started


@pytest.mark.slow
def test_the_command_trains_a_referee_and_prints_the_accuracy_that_it_has(bert, tmp_path, cli):
    rows = list(synthetic.inferences(20, seed=1))
    files = ["--train", write_records(tmp_path / "train.jsonl", synthetic.inferences(40, seed=0))]
    files += ["--valid", write_records(tmp_path / "valid.jsonl", rows)]
    options = ["--out", tmp_path / "run", f"model.backbone={bert}", "train.lr=5e-3", "train.precision=fp32"]
    with started([*EDU_DIST, "referee", *files, *options], tmp_path / "log") as job:
        job.succeeds()

    chose = [json.loads(line)["history"][0] for line in cli("show", f"{tmp_path}/run/shards:valid")[1].splitlines()]
    rows = [row for row in rows if row.hypothesis not in chose]
    assert len(rows) + len(chose) == 60 and min(len(rows), len(chose)) > 15
    verdicts = open_judge(str(tmp_path / "run")).entailment(
        [[row.premise] for row in rows], [row.hypothesis for row in rows]
    )
    right = [LABELS[verdict.argmax()] == row.label for verdict, row in zip(verdicts, rows, strict=True)]
    printed = re.search(r"held-out accuracy: (.*)", job.output)[1]
    assert printed.startswith(f"{sum(right) / len(rows):.1%} ({len(rows)} rows; the commonest label has ")

    code, _, error = cli("referee", *files[:2], "--holdout=9", *options)
    assert code == 1 and "was started on other rows" in error
