import os
import socket
import sys

import boto3
import psutil
import pytest
from distributed import Client, LocalCluster
from moto.server import ThreadedMotoServer

from ganline.config.errors import UserError
from ganline.config.params import validate_config
from ganline.config.runtime import RuntimeConfig
from ganline.data import parallel
from ganline.data.cropping import build
from ganline.data.smoothing.config import EdgesConfig
from ganline.data.smoothing.edges import smooth_dataset
from ganline.data.sources.bundled import render_video
from ganline.io import dataset
from tests.data.factories import ROOT, crop_source, make_png, make_tar, make_zip, read_files, write_files

needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")


def run_map(function, tasks, temp_directory, **runtime):
    return list(parallel.map_in_order(function, tasks, validate_config(RuntimeConfig, runtime), temp_directory))


def add_options(beam, **options):
    return beam | {"options": beam["options"] | options}


@pytest.fixture(scope="module")
def dask():
    """A scheduler and two worker processes, for which nothing in a `driver-only` directory exists."""

    def hide_driver_files():
        stat = os.stat

        def check_path(path):
            if "driver-only" in str(path):
                raise FileNotFoundError(2, "No such file or directory", str(path))
            return path

        os.stat = lambda path, **options: stat(check_path(path), **options)
        sys.addaudithook(lambda event, arguments: event == "open" and check_path(arguments[0]))

    private = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, scheduler_kwargs=scheduler, **private) as cluster:
        with Client(cluster) as client:
            client.run(hide_driver_files)
        yield {"runner": "DaskRunner", "options": {"dask_client_address": cluster.scheduler_address}}


@pytest.fixture
def s3():
    """A client of a local S3 server, and the pipeline options that select its bucket."""
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    url = "http://{}:{}".format(*server.get_host_and_port())
    client = boto3.client("s3", "us-east-1", endpoint_url=url, aws_access_key_id="a", aws_secret_access_key="b")
    client.create_bucket(Bucket="jobs")
    credentials = {"s3_access_key_id": "a", "s3_secret_access_key": "b", "s3_region_name": "us-east-1"}
    yield client, credentials | {"temp_location": "s3://jobs/tmp", "s3_endpoint_url": url}
    server.stop()


def test_output_is_independent_of_runner_and_storage(tmp_path, monkeypatch, dask):
    monkeypatch.setattr(build, "BATCH_ITEMS", 5)
    monkeypatch.setattr(dataset, "GROUP_BYTES", 2000)
    monkeypatch.setattr(dataset, "GROUPS_PER_SHARD", 4)
    images = {f"{index}.png": make_png(index % 18) for index in range(20)} | {"bad.png": b"x"}
    files = {"a.zip": make_zip(images), "b.tar.gz": make_tar({"x.png": make_png(30)}), "c.png": make_png(31)}
    cases = [
        ("auto", {}),
        ("one", {"workers": 1}),
        ("two", {"workers": 2}),
        ("shared", {"beam": dask}),
        ("driver-only-nfs", {"beam": add_options(dask, temp_location=str(tmp_path / "nfs"))}),
    ]
    outputs = []
    for name, runtime in cases:
        source = write_files(tmp_path / name / "in", files)
        (source / "broken.png").symlink_to("missing")
        result = crop_source(source, runtime, crops=3)
        config = EdgesConfig(dataset=result.directory)
        edges = smooth_dataset(config, validate_config(RuntimeConfig, runtime), tmp_path / name / "edges")
        outputs.append([read_files(path) for path in (result.directory, result.report_directory, edges.directory)])
    assert len(edges) == 60 and len(edges.shards) > 1
    assert outputs[1:] == [outputs[0]] * 4
    assert not [*tmp_path.glob("*/.*"), *(tmp_path / "nfs").iterdir()]


def test_s3_storage_needs_no_shared_directory(tmp_path, dask, s3):
    client, options = s3
    source = write_files(tmp_path / "driver-only" / "in", {"a.tar.gz": make_tar({"x.png": make_png(0)})})
    assert crop_source(source, {"beam": add_options(dask, **options)}).rows == crop_source(source).rows
    assert client.list_objects_v2(Bucket="jobs")["KeyCount"] == 0


def test_video_in_archive_is_uploaded_to_workers(tmp_path, monkeypatch, dask):
    monkeypatch.chdir(ROOT)
    render_video(tmp_path)
    source = write_files(tmp_path / "driver-only" / "in", {"a.zip": make_zip(read_files(tmp_path))})
    runtime = {"beam": add_options(dask, temp_location=str(tmp_path / "nfs"))}
    assert crop_source(source, runtime, layout="film").rows == crop_source(source, layout="film").rows


def test_storage_that_workers_cannot_access_is_reported(tmp_path, dask):
    with pytest.raises(UserError, match="Set temp_location"):
        run_map(abs, [1], tmp_path / "driver-only", beam=dask)


def test_unwritable_temp_location_is_reported(tmp_path):
    with pytest.raises(UserError, match="cannot write to temp_location unknown://x"):
        run_map(abs, [1], tmp_path, workers=1, beam={"options": {"temp_location": "unknown://x"}})


@needs_proc
def test_long_jobs_run_in_two_other_processes(tmp_path, monkeypatch, dask):
    driver, tasks = {f"/proc/{os.getpid()}"}, ["/proc/self"] * 12
    assert set(run_map(os.path.realpath, tasks, tmp_path)) == driver  # too short for Beam
    assert len(set(run_map(os.path.realpath, tasks, tmp_path, beam=dask)) - driver) == 2
    monkeypatch.setattr(parallel, "MIN_BEAM_JOB_S", 1e-12)
    monkeypatch.setattr(RuntimeConfig, "worker_count", 2)
    assert len(set(run_map(os.path.realpath, tasks, tmp_path)) - driver) == 2


@needs_proc
def test_local_workers_open_no_socket_and_exit_on_cancellation(tmp_path):
    driver = psutil.Process()
    existing_children, existing_sockets = set(driver.children()), set(driver.net_connections())
    runtime = {"workers": 2, "beam": {"options": {"direct_running_mode": "multi_threading"}}}
    results = parallel.map_in_order(abs, range(20), validate_config(RuntimeConfig, runtime), tmp_path)
    next(results)
    workers = set(driver.children()) - existing_children
    assert [worker.net_connections() for worker in workers] == [[], []]
    assert not [item for item in set(driver.net_connections()) - existing_sockets if item.status == "LISTEN"]
    results.close()
    assert not any(worker.is_running() for worker in workers) and not list(tmp_path.iterdir())


def test_other_runner_receives_its_options(tmp_path):
    beam = {"runner": "FnApiRunner", "options": {"direct_running_mode": "in_memory"}}
    assert run_map(abs, [-1, -2], tmp_path, beam=beam) == [1, 2]
    with pytest.raises(UserError, match=r"runtime.beam.options"):
        run_map(abs, [-1], tmp_path, beam=add_options(beam, direct_running_mode="sideways"))


def test_task_error_keeps_its_type_and_cancels_later_tasks(tmp_path, dask):
    for runtime in ({"workers": 1}, {"beam": dask}):
        with pytest.raises(FileNotFoundError, match="absent"):
            run_map(os.listdir, [tmp_path, tmp_path / "absent"], tmp_path, **runtime)
    with pytest.raises(FileExistsError):
        run_map(os.mkdir, [tmp_path, *(tmp_path / name for name in "abcde")], tmp_path, workers=1)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("beam", "message"), [({"runner": "Nonsense"}, "runtime.beam.runner"), ({"runner": "dask"}, "name the cluster")]
)
def test_invalid_runner_is_reported(tmp_path, beam, message):
    with pytest.raises(UserError, match=message):
        run_map(abs, [1], tmp_path, beam=beam)


def test_unreachable_cluster_is_reported(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # reserved, and not listening
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        options = {"dask_client_address": address, "dask_connection_timeout": 1}
        with pytest.raises(UserError, match="cluster is running"):
            run_map(abs, [1], tmp_path, beam={"runner": "dask", "options": options})


def test_killed_worker_raises_user_error_without_other_output(tmp_path, capfd):
    with pytest.raises(UserError, match=r"A worker process died \(exit status 9\)"):
        run_map(os._exit, [9], tmp_path, workers=2)
    assert capfd.readouterr() == ("", "") and not list(tmp_path.iterdir())
