"""Shards on an S3 server, in a network namespace that has only loopback."""

import json
import shutil
import sys

import pytest

from tests.support.harness import EDU_DIST, ROOT, arguments, assert_same_metrics

WITH_S3 = [sys.executable, ROOT / "tests/support/s3.py"]


@pytest.mark.slow
def test_training_from_s3_equals_training_from_disk(isolated, shards, small, reference, tmp_path):
    settings = [*small, "data.shards=s3://bucket/shards", "run.dir=run"]
    with isolated(*WITH_S3, shards, *EDU_DIST, "train", *arguments(settings)) as job:
        job.succeeds()
    assert_same_metrics(tmp_path / "run", reference)
    assert json.loads((tmp_path / "network.json").read_text())["unroutable"] == 0


def test_a_missing_key_is_called_missing_and_is_not_retried(isolated, shards):
    with isolated(*WITH_S3, shards, *EDU_DIST, "verify", "s3://bucket/elsewhere") as job:
        assert job.wait() == 1
    assert "no shards in s3://bucket/elsewhere" in job.output
    assert job.output.count(" /bucket/elsewhere/manifest.json") == 1


@pytest.mark.slow
def test_a_missing_shard_is_named(isolated, shards, tmp_path):
    shard = next(shutil.copytree(shards, tmp_path / "copy").glob("train-*"))
    shard.unlink()
    with isolated(*WITH_S3, shard.parent, *EDU_DIST, "verify", "s3://bucket/shards") as job:
        assert job.wait() == 1
    assert f"{shard.name} is missing" in job.output


def test_without_credentials_no_metadata_address_is_asked(isolated, shards, tmp_path):
    unset = [f"--unset=AWS_{name}" for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "EC2_METADATA_DISABLED")]
    own_server = "AWS_EC2_METADATA_SERVICE_ENDPOINT=$AWS_ENDPOINT_URL"  # which logs each request
    script = f'env {" ".join(unset)} HOME={tmp_path} {own_server} "$@" verify s3://bucket/shards'
    with isolated(*WITH_S3, shards, "sh", "-c", script, "-", *EDU_DIST) as job:
        assert job.wait() == 1
    assert "AWS_EC2_METADATA_DISABLED=false" in job.output and "/latest/" not in job.output
