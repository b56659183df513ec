import re

from tests.support.harness import EDU_DIST, started, validations


def test_the_demo_learns_replies_that_follow_the_persona(tmp_path):
    with started([*EDU_DIST, "demo"], tmp_path / "log", cwd=tmp_path) as job:
        job.succeeds()
    assert "2 cpu ranks, ZeRO stage 2" in job.output and "tensorboard --logdir runs/demo/tensorboard" in job.output
    replies = re.findall(r"-> (.*)", job.output)
    facts = ["dogs", "paris", "nurse", "rabbits", "tokyo", "pilot"]
    assert [fact in reply for fact, reply in zip(facts, replies, strict=True)] == [True] * 6, replies
    assert validations(tmp_path / "runs/demo")[-1]["delta_p"] > 0


def test_the_demo_leaves_a_folder_with_other_files_alone(cli, tmp_path):
    (tmp_path / "mine").touch()
    assert cli("demo", "--out", tmp_path)[0] == 1
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]
