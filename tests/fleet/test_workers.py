import gc
import os
import sys
import tracemalloc
from concurrent.futures import Future

import fsspec
import pytest

import ckptscope
from ckptscope.fleet import cluster, processes
from ckptscope.fleet.dispatch import WorkerLostError
from tests.servers import failure_of, free_port, running_dask
from tests.support import FORMATS, SHARD, copy_checkpoint

COUNT = 400


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    root = tmp_path_factory.mktemp("many") / "runs"
    for number in range(COUNT):
        copy_checkpoint(FORMATS / "tf222_module/saved/variables/variables", root / str(number % 7) / f"ckpt-{number}")
    os.truncate(root / "0" / f"ckpt-0{SHARD}", 9)
    return root, ckptscope.scan(root, workers=1)


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    with running_dask(tmp_path_factory.mktemp("dask")) as started:
        yield started


def test_a_local_worker_that_is_killed_is_replaced(many, monkeypatch):
    root, expected = many
    started, worker_class = [], processes.PickleWorker

    def start(*arguments, **options):
        started.append((worker := worker_class(*arguments, **options)).process)
        return worker

    monkeypatch.setattr(processes, "PickleWorker", start)
    assert (
        ckptscope.scan(root, workers=2, progress=lambda done, _: done == 1 and [p.kill() for p in started]) == expected
    )
    assert len(started) > 2 and all(process.returncode is not None for process in started)


def test_memory_does_not_wait_for_the_garbage_collector(many):
    gc.disable()
    tracemalloc.start()
    try:
        ckptscope.scan(many[0], workers=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
        gc.enable()
    assert peak < COUNT * 4000


def test_only_the_artifact_that_kills_its_worker_is_blamed(many, monkeypatch):
    submit = processes.ThisProcess.submit

    def fragile(self, batch):
        if not any(job.location.name == "ckpt-77" for job in batch):
            return submit(self, batch)
        (future := Future()).set_exception(WorkerLostError())
        return future

    monkeypatch.setattr(processes.ThisProcess, "submit", fragile)
    rows = ckptscope.scan(many[0], workers=1).result.artifacts
    assert len(rows) == COUNT and [row.step for row in rows if "worker-lost" in row.codes] == [77]


def test_dask_gives_the_same_report_for_a_relative_path(dask, tmp_path, monkeypatch):
    monkeypatch.chdir(FORMATS.parent)
    root, checks = "cases/silent_restore", {"verify": True, "audit": True, "target_tf": "1.12"}
    report = ckptscope.scan(root, scheduler=dask[0], **checks)
    assert report == ckptscope.scan(root, workers=1, **checks) and report.findings


def test_workers_that_cannot_see_the_files_are_one_error(dask):
    fsspec.filesystem("memory").pipe("/only-here/model.h5", (FORMATS / "tf222_k3_formats/model.h5").read_bytes())
    assert ckptscope.scan("memory://only-here").result.artifacts[0].health == "whole"
    assert (
        "cannot read what this machine can" in failure_of(ckptscope.scan, "memory://only-here", scheduler=dask[0]).cause
    )


def test_the_scan_outlives_a_dask_worker_but_not_the_scheduler(dask, many, tmp_path):
    (address, scheduler, workers), (root, expected) = dask, many
    assert ckptscope.scan(root, scheduler=address, progress=lambda done, _: done == 1 and workers[0].kill()) == expected
    assert workers[0].wait(10) != 0 and workers[1].poll() is None

    options = {"resume": tmp_path / "progress"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cluster, "CONNECT_SECONDS", 2)
        error = failure_of(ckptscope.scan, root, scheduler=address, progress=lambda *_: scheduler.kill(), **options)
    assert error.code == "connection-lost"
    assert ckptscope.scan(root, workers=1, **options) == expected


def test_no_scheduler_and_no_dask_each_get_a_message(many, monkeypatch):
    address = f"tcp://127.0.0.1:{free_port()}"
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    assert "no Dask scheduler answers" in failure_of(ckptscope.scan, many[0], scheduler=address).cause
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install 'ckptscope[dask]'" in failure_of(ckptscope.scan, many[0], scheduler=address).cause
