"""What a sweep decides before Ray starts."""

import pytest

from edu_dist.common.errors import UserError
from edu_dist.sweep.folder import SweepFolder
from edu_dist.sweep.grid import Base, points
from tests.support.harness import arguments


def test_the_default_grid_lies_around_the_recipe_less_what_the_user_fixes():
    grid = [tuple(point.values()) for point in points(Base("bob-tiny", []), [])]
    assert grid == [(batch, rate) for batch in (32, 64) for rate in (2.5e-4, 5e-4, 1e-3, 2e-3, 4e-3)]
    assert points(Base("chat-small", ["train.lr=1"]), []) == [{"train.batch_size": 4}, {"train.batch_size": 8}]


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ("train.sede=1,2", "Did you mean train.seed"),
        ("train.seed=1,x", "train.seed=x"),
        ("train.lr=1,2", "set twice"),
        ("train.seed", "write key=a,b"),
        ("data.max_query_tokens=9,999", "at data.max_query_tokens=999"),
    ],
)
def test_every_point_is_validated_before_ray_starts(cli, small, tmp_path, monkeypatch, grid, message):
    monkeypatch.setattr("edu_dist.sweep.launch.run_on_ray", lambda *_: pytest.fail("Ray was about to start"))
    code, _, err = cli("sweep", *arguments(small), "--grid", grid, "--out", tmp_path)
    assert code == 1 and message in err and err.count("\n") == 1


def test_a_changed_grid_adds_trials_and_changed_settings_are_refused(small, tmp_path):
    SweepFolder(tmp_path, Base("bob-tiny", small)).add([{"train.seed": 0}, {"train.seed": 1}], 1)
    folder = SweepFolder(tmp_path, Base("bob-tiny", small))
    folder.add([{"loss.beta": 0.8}, {"loss.beta": 0.5}], 1)  # the first is seed 0's settings again
    assert [trial.name for trial in folder.trials] == ["000-seed=0", "001-seed=1", "002-beta=0.5"]
    assert {trial.judged_from for trial in folder.trials} == {6}
    with pytest.raises(UserError, match=r"loss\.alpha was 0\.01 and is now 0\.5"):
        SweepFolder(tmp_path, Base("bob-tiny", [*small, "loss.alpha=0.5"]))


def test_a_rank_sees_its_trials_gpus_on_its_node_and_no_others():
    from edu_dist.sweep.rank import Location, environments

    locations = [
        Location("a", "127.0.0.1", ["2"]),
        Location("a", "127.0.0.1", ["5"]),
        Location("b", "127.0.0.2", ["0"]),
    ]
    names = "RANK", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "CUDA_VISIBLE_DEVICES"
    found = [" ".join(each[name] for name in names) for each in environments(locations, 1234, 1)]
    assert found == ["0 0 2 2,5", "1 1 2 2,5", "2 0 1 0"]
