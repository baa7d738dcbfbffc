import json
import os
import sys
import zipfile
from urllib.parse import urlsplit

import fsspec
import pytest
from aiobotocore.client import AioBaseClient

import ckptscope
from ckptscope.storage.files import find_file, forget_remote, listing
from tests.servers import (
    EVERY_KIND,
    GcsHandler,
    Relay,
    contents,
    failure_of,
    free_port,
    rerooted,
    running_minio,
    s3_settings,
    serving,
)
from tests.support import FORMATS, SHARD, codes, run

CHECKPOINT = "tf222_k3_manager/ckpt-2"
FOLDERS = sorted({name.split("/")[0] for name in EVERY_KIND} | {"tf115_estimator"})
SAMPLE = {
    path.relative_to(FORMATS).as_posix(): path.read_bytes()
    for folder in FOLDERS
    for path in (FORMATS / folder).rglob("*")
    if path.is_file()
}


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    with running_minio(tmp_path_factory.mktemp("minio")) as server:
        server.put("models", SAMPLE)
        yield server


@pytest.fixture(scope="module")
def on_disk(tmp_path_factory):
    root = tmp_path_factory.mktemp("buckets") / "models"
    for name, data in SAMPLE.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)
    return root


@pytest.fixture
def gcs(on_disk, monkeypatch):
    with serving(on_disk.parent, GcsHandler) as server:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", server.url)
        monkeypatch.setenv("NO_GCE_CHECK", "true")
        # The extended client also speaks gRPC, which the mock does not.
        monkeypatch.setenv("GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT", "false")
        monkeypatch.setitem(fsspec.config.conf, "gcs", {"token": "anon", "endpoint_url": server.url})
        forget_remote()
        yield server


def relayed(minio, budget=1 << 40):
    return serving(None, Relay, target=urlsplit(minio.endpoint).port, budget=budget)


def test_every_kind_reads_from_s3_as_from_disk(minio):
    for name in [*EVERY_KIND, "tf115_estimator/model.ckpt", "tf115_estimator/export"]:
        assert contents(f"s3://models/{name}") == contents(f"{FORMATS}/{name}"), name


def test_every_kind_reads_from_gcs_as_from_disk(gcs):
    for name in EVERY_KIND:
        assert contents(f"gs://models/{name}") == contents(f"{FORMATS}/{name}"), name


@pytest.mark.parametrize("command", ["info", "ls", "sizes", "history", "graph", "compat", "audit", "verify"])
def test_every_command_answers_as_from_disk(minio, on_disk, command):
    remote, local = (getattr(ckptscope, command)(f"{root}/tf115_estimator") for root in ("s3://models", on_disk))
    assert codes(remote) == codes(local)
    assert remote.result.summary.replace("s3://models", "") == local.result.summary.replace(str(on_disk), "")


def test_writers_and_diff_take_urls(minio, tmp_path):
    url = f"s3://models/{CHECKPOINT}"
    assert ckptscope.diff(url, FORMATS / CHECKPOINT).exit_status() == 0
    for number, source in enumerate([url, FORMATS / CHECKPOINT]):
        ckptscope.rewrite(source, output=tmp_path / str(number) / "slim", drop=["optimizer"])
    assert contents(tmp_path / "0" / "slim") == contents(tmp_path / "1" / "slim")


def test_a_scan_is_the_same_from_disk_s3_and_gcs(minio, gcs, on_disk):
    expected = rerooted(ckptscope.scan(on_disk, verify=True, workers=1), on_disk)
    assert expected["result"]["total_bytes"] == sum(map(len, SAMPLE.values()))
    for root in ("s3://models", "gs://models"):
        found = rerooted(ckptscope.scan(root, verify=True, workers=1), root)
        assert found["result"] == expected["result"]
        assert [(f["code"], f["subjects"]) for f in found["findings"]] == [
            (f["code"], f["subjects"]) for f in expected["findings"]
        ]


def test_a_listing_longer_than_a_page_and_local_workers(minio):
    files = {f"run/{number:04d}.log": b"x" for number in range(1000)}
    files |= {f"run/z-{n}{suffix}": SAMPLE[CHECKPOINT + suffix] for n in range(40) for suffix in (".index", SHARD)}
    result = ckptscope.scan(minio.put("paged", files), workers=2).result
    assert [row.health for row in result.artifacts] == ["whole"] * 40
    assert (result.other_files, result.total_bytes) == (1000, sum(map(len, files.values())))


def test_sizes_leaves_a_large_shard_on_the_server(minio, tmp_path):
    piece = ckptscope.open(FORMATS / CHECKPOINT).tensors["_CHECKPOINTABLE_OBJECT_GRAPH"].pieces[0]
    with zipfile.ZipFile(tmp_path / "run.zip", "w") as archive:
        archive.writestr("data.bin", os.urandom(4 << 20))
        for suffix in (".index", SHARD):
            archive.writestr("ckpt" + suffix, SAMPLE[CHECKPOINT + suffix])
    minio.put("large", {"run.zip": (tmp_path / "run.zip").read_bytes()})
    with relayed(minio) as relay, s3_settings(AWS_ENDPOINT_URL=relay.url):
        assert ckptscope.sizes("zip://ckpt::s3://large/run.zip").result.total_bytes > piece.length
    assert sum(relay.sent) < 200_000


def test_sizes_reads_nothing_from_the_shard_but_the_object_graph(minio, gcs, monkeypatch):

    piece = ckptscope.open(FORMATS / CHECKPOINT).tensors["_CHECKPOINTABLE_OBJECT_GRAPH"].pieces[0]
    ckptscope.sizes(f"gs://models/{CHECKPOINT}")
    assert [sent[1:] for sent in gcs.sent if ".data-" in sent[0]] == [(piece.offset, piece.length)]
    call, asked = AioBaseClient._make_api_call, []

    async def noting(self, method, request):
        asked.append((method, request.get("Key", ""), request.get("Range")))
        return await call(self, method, request)

    monkeypatch.setattr(AioBaseClient, "_make_api_call", noting)
    ckptscope.sizes(f"s3://models/{CHECKPOINT}")
    wanted = f"bytes={piece.offset}-{piece.offset + piece.length - 1}"
    assert [request for request in asked if ".data-" in request[1]] == [("GetObject", CHECKPOINT + SHARD, wanted)]


def test_each_s3_failure_has_its_own_message(minio, monkeypatch):
    import s3fs

    def message(url=f"s3://models/{CHECKPOINT}", **environment):
        with s3_settings(AWS_MAX_ATTEMPTS="1", **environment):
            error = failure_of(ckptscope.open, url)
        assert "hush" not in str(error) and not error.file.endswith(".index")
        return f"{error.code}: {error.cause}"

    monkeypatch.setattr(s3fs.S3FileSystem, "retries", 1)
    assert message("s3://models/tf222_k3_manager/ckpt-7").startswith(
        "not-found: no such file, folder or checkpoint; did"
    )
    assert message("s3://absent") == "not-found: no such bucket"
    assert message("s3://absent/run/ckpt").startswith("not-found: no such")
    assert message(AWS_SECRET_ACCESS_KEY="hush").startswith("access-denied: the server refused the login")
    assert message(AWS_ACCESS_KEY_ID=None, AWS_SECRET_ACCESS_KEY=None).startswith("access-denied: no login was found")
    assert message("s3://me:hush/hush@models/ckpt").startswith("bad-url: s3:// takes its login from the environment")
    assert message(AWS_ENDPOINT_URL=f"http://127.0.0.1:{free_port()}").startswith("unreachable: cannot connect")
    with relayed(minio, budget=0) as relay:
        assert message(AWS_ENDPOINT_URL=relay.url).startswith("connection-lost: the connection was dropped")


def test_a_connection_that_drops_inside_a_file(minio, monkeypatch):
    import s3fs

    monkeypatch.setattr(s3fs.S3FileSystem, "retries", 1)
    file = find_file("s3://models/tf115_estimator/graph.pbtxt")
    with relayed(minio, budget=9000) as relay, s3_settings(AWS_ENDPOINT_URL=relay.url, AWS_MAX_ATTEMPTS="1"):
        assert failure_of(file.read, 0, file.size).code == "connection-lost"


def test_each_gcs_failure_has_its_own_message(gcs):
    assert failure_of(ckptscope.open, "gs://models/absent.h5").code == "not-found"
    for status in (401, 403):
        gcs.refusal = lambda _, status=status: status
        error = failure_of(ckptscope.open, f"gs://models/{CHECKPOINT}")
        assert error.code == "access-denied" and "gcloud auth" in error.cause
    gcs.refusal = lambda _: 401
    done = run("ls", f"gs://models/{CHECKPOINT}", env={**os.environ, "FSSPEC_GCS": '{"token": "anon"}'})
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)


@pytest.mark.parametrize(("scheme", "package", "extra"), [("s3", "s3fs", "s3"), ("gs", "gcsfs", "gcs")])
def test_a_missing_extra_is_named(minio, gcs, monkeypatch, scheme, package, extra):
    monkeypatch.setitem(sys.modules, package, None)
    monkeypatch.delitem(sys.modules["fsspec.registry"]._registry, scheme, raising=False)
    error = failure_of(ckptscope.open, f"{scheme}://models/{CHECKPOINT}")
    assert error.code == "missing-extra" and error.cause.endswith(f"pip install 'ckptscope[{extra}]'")


def test_a_public_bucket_that_lists_nothing(minio, monkeypatch):
    url = minio.put("public", {name: data for name, data in SAMPLE.items() if name.startswith("tf115_sharded")})
    allowed = {"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject", "Resource": "arn:aws:s3:::public/*"}
    policy = json.dumps({"Version": "2012-10-17", "Statement": [allowed]})
    minio.system.call_s3("put_bucket_policy", Bucket="public", Policy=policy)
    monkeypatch.setitem(fsspec.config.conf, "s3", {"anon": "true"})
    with s3_settings(AWS_ACCESS_KEY_ID=None, AWS_SECRET_ACCESS_KEY=None):
        assert contents(f"{url}/tf115_sharded/model.ckpt-3") == contents(FORMATS / "tf115_sharded/model.ckpt-3")
        assert ckptscope.sizes(f"{url}/tf115_sharded/model.ckpt-3").exit_status() == 0
        assert failure_of(ckptscope.scan, url).code == "access-denied"


def test_names_are_never_patterns_and_markers_are_no_files(minio):
    folders = ["run[1]", "a*b", "my run+1", "lr=0.1?", "50%", "模型"]
    files = {f"{f}/ckpt{suffix}": SAMPLE[CHECKPOINT + suffix] for f in folders for suffix in (".index", SHARD)}
    url = minio.put("names", files)
    minio.system.call_s3("put_object", Bucket="names", Key="run[1]/", Body=b"")
    assert list(listing(f"{url}/run[1]")) == [f"ckpt{SHARD}", "ckpt.index"]
    rows = ckptscope.scan(url + "/", verify=True).result.artifacts
    assert [(row.run, row.health) for row in rows] == [(folder, "intact") for folder in sorted(folders)]
    assert all(contents(row.path) == contents(rows[0].path) for row in rows)


def test_an_object_that_is_replaced_or_deleted(minio):
    url = minio.put("changing", {f"ckpt{suffix}": SAMPLE[CHECKPOINT + suffix] for suffix in (".index", SHARD)})
    before = contents(f"{url}/ckpt")
    minio.system.pipe({f"changing/ckpt{s}": SAMPLE[f"tf222_k3_manager/ckpt-1{s}"] for s in (".index", SHARD)})
    assert contents(f"{url}/ckpt")[2] == contents(FORMATS / "tf222_k3_manager/ckpt-1")[2] != before[2]
    tensor = max(ckptscope.open(f"{url}/ckpt").tensors.values(), key=lambda t: t.is_numeric * t.nbytes)
    minio.system.rm_file(f"changing/ckpt{SHARD}")
    assert "was removed" in failure_of(tensor.read).cause


@pytest.mark.parametrize("newer", [b"2" * 100, b"short"])
def test_an_object_that_is_replaced_between_ranges_is_refused(minio, newer):
    minio.system.pipe("models/replaced.bin", b"1" * 100)
    file = find_file("s3://models/replaced.bin")
    assert file.read(0, 2) == b"11"
    minio.system.pipe("models/replaced.bin", newer)
    assert failure_of(file.read, 50, 2).code == "changed-while-read"
    minio.system.rm("models/replaced.bin")
    assert failure_of(file.read, 60, 2).code == "removed-while-read"
