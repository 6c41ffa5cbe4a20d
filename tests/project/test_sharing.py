"""A colleague's clone, through an S3 server on this machine."""

import shutil
import subprocess
import sys

import botocore.session
import pytest
from moto.server import ThreadedMotoServer

from tests.project.dvc_helpers import ENVIRONMENT, commit_all, dvc, edit_params, list_run_stages, read_files


@pytest.fixture
def bucket(monkeypatch):
    for key in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setitem(ENVIRONMENT, key, "test")
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    address = "http://{}:{}".format(*server.get_host_and_port())
    keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
    client = botocore.session.get_session().create_client("s3", "us-east-1", endpoint_url=address, **keys)
    client.create_bucket(Bucket="team")
    yield address
    server.stop()


def run_make_repro(project):
    """With the tests' own environment as the project's."""
    (project / ".venv").symlink_to(sys.prefix)
    command = ["make", "--assume-old=.venv/installed", "repro"]
    return subprocess.run(command, cwd=project, env=ENVIRONMENT, capture_output=True, text=True, check=True)


def test_a_second_clone_trains_nothing_and_needs_no_raw_photos(copy, bucket, tmp_path):
    dvc(copy, "remote", "add", "--default", "team", "s3://team/cache")
    dvc(copy, "remote", "modify", "team", "endpointurl", bucket)
    commit_all(copy)
    dvc(copy, "push", "--run-cache")
    shutil.rmtree(tmp_path / "private")
    subprocess.run(["git", "clone", "--quiet", copy, clone := tmp_path / "clone"], check=True)

    dvc(clone, "pull", "--run-cache")
    pulled = read_files(clone / "data/sets"), read_files(clone / "results")
    assert "Run `make repro`, or add --allow-missing" in dvc(clone, "repro", succeeds=False).stderr
    assert list_run_stages(run_make_repro(clone)) == ["check"]
    assert (read_files(clone / "data/sets"), read_files(clone / "results")) == pulled
    assert read_files(clone / "models") == read_files(copy / "models")

    edit_params(clone, {"stargan": {"ms": {"cycle_weight": 3, "score_samples": 0}}})
    changed = list_run_stages(dvc(clone, "repro", "--allow-missing"))
    assert changed == ["check", "train_stargan@ms", "evaluate_stargan@ms", "report"]

    subprocess.run(["git", "checkout", "--quiet", "params.yaml"], cwd=clone, check=True)
    assert list_run_stages(dvc(clone, "repro", "--allow-missing")) == ["check"]  # the rest is in the run cache
    assert read_files(clone / "models") == read_files(copy / "models")
