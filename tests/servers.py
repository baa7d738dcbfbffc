"""Servers for the tests of remote files. All listen on loopback only."""

import io
import json
import os
import re
import select
import shutil
import socket
import subprocess
import sys
import tarfile
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import BaseRequestHandler
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

import ckptscope
from ckptscope.errors import CkptscopeError
from ckptscope.storage.files import forget_remote

LOGIN, SECRET = "tester", "loopback-only-secret"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, what):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, f"{what} did not happen"
        time.sleep(0.05)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def process(*command, **options):
    started = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options)
    try:
        yield started
    finally:
        started.kill()
        started.wait()


def files_of(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def tar_of(files, compression=""):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode=f"w:{compression}") as archive:
        for name, data in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return stream.getvalue()


class Minio:
    def __init__(self, port):
        import s3fs

        self.endpoint = f"http://127.0.0.1:{port}"
        self.system = s3fs.S3FileSystem(key=LOGIN, secret=SECRET, endpoint_url=self.endpoint, use_listings_cache=False)
        self.environment = {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ENDPOINT_URL_S3": self.endpoint,
            "AWS_ACCESS_KEY_ID": LOGIN,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def is_ready(self):
        with suppress(OSError):
            return self.system.ls("") == []

    def put(self, bucket, contents):
        """A new bucket with these bytes, by key."""
        self.system.mkdir(bucket)
        # MinIO unpacks such a tar into objects, much sooner than it takes them one by one.
        unpack = {"snowball-auto-extract": "true"}
        self.system.call_s3("put_object", Bucket=bucket, Key="all.tar", Body=tar_of(contents), Metadata=unpack)
        return f"s3://{bucket}"


@contextmanager
def running_minio(folder):
    if not shutil.which("minio"):
        pytest.skip("minio is not on PATH; conda-forge's minio-server has it")
    port = free_port()
    settings = {"MINIO_ROOT_USER": LOGIN, "MINIO_ROOT_PASSWORD": SECRET, "MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
    command = ["minio", "server", folder / "data", "--address", f"127.0.0.1:{port}", "--certs-dir", folder / "certs"]
    with process(*command, env={**os.environ, **settings, "HOME": str(folder)}), pytest.MonkeyPatch.context() as patch:
        wait_until(lambda: is_listening(port), "MinIO's start")
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        server = Minio(port)
        for name, value in server.environment.items():
            patch.setenv(name, value)
        wait_until(server.is_ready, "MinIO's first answer")
        forget_remote()
        yield server
        forget_remote()


@contextmanager
def running_dask(folder):
    """A scheduler's address and its two worker processes, which have another working folder than the test."""
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    dask = [sys.executable, "-m", "dask"]
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = [*dask, "worker", address, *local, "--no-nanny", "--nthreads", "1", "--local-directory", folder]
    with (
        process(*dask, "scheduler", "--port", str(port), *local, cwd=folder) as scheduler,
        process(*worker, cwd=folder) as first,
        process(*worker, cwd=folder) as second,
    ):
        from distributed import Client

        wait_until(lambda: is_listening(port), "the scheduler's start")
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, scheduler, [first, second]


class WebHandler(BaseHTTPRequestHandler):
    """Serves `server.folder`. The server's other attributes switch on the habits of real servers."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def handle(self):
        with suppress(OSError):
            super().handle()

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        if self.server.states_length:
            self.send_header("Content-Length", str(len(body)))
        else:
            self.send_header("Connection", "close")
        self.end_headers()
        if self.command == "GET":
            if self.server.drops and len(body) > 1:
                self.server.drops -= 1
                body, self.close_connection = body[: len(body) // 2], True
            self.wfile.write(body)

    def send_file(self, path):
        data = path.read_bytes()
        wanted = self.server.serves_ranges and re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        start, end = (int(wanted[1]), min(int(wanted[2]) + 1, len(data))) if wanted else (0, len(data))
        if self.command == "GET":
            self.server.sent.append((path.name, start, end - start))
        if not wanted:
            self.answer(200, data)
        elif start >= len(data):
            self.answer(416, Content_Range=f"bytes */{len(data)}")
        else:
            self.answer(206, data[start:end], Content_Range=f"bytes {start}-{end - 1}/{len(data)}")

    def do_GET(self):
        path = self.server.folder / unquote(urlsplit(self.path).path).lstrip("/")
        if status := self.server.refusal(self):
            self.answer(status)
        elif path.is_file():
            self.send_file(path)
        elif path.is_dir() and self.server.absent == 404:
            self.answer(200, b"<!DOCTYPE html><title>Index</title>", Content_Type="text/html")
        else:
            self.answer(self.server.absent, b"<html>Nothing here</html>", Content_Type="text/html")

    def do_HEAD(self):
        self.do_GET()


class GcsHandler(WebHandler):
    """The part of Cloud Storage's JSON API that reads. Each subfolder is a bucket, and a page has five names."""

    def do_GET(self):
        url = urlsplit(self.path)
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        bucket, objects, key = re.fullmatch(r"(?:/download)?/storage/v1/b/([^/]+)(/o)?/?(.*)", url.path).groups()
        home, key = self.server.folder / bucket, unquote(key)
        if status := self.server.refusal(self) or (404 * (not (home / key).is_file() if key else not home.is_dir())):
            self.send_json({"error": {"code": status, "message": "Anonymous caller may not."}}, status)
        elif query.get("alt") == "media":
            self.send_file(home / key)
        elif key or not objects:
            self.send_json(self.described(home, key) if key else {"kind": "storage#bucket", "name": bucket})
        else:
            self.send_page(home, query.get("prefix", ""), int(query.get("pageToken", 0)))

    def send_json(self, document, status=200):
        self.answer(status, json.dumps(document).encode(), Content_Type="application/json")

    def described(self, home, key):
        size, time = str((home / key).stat().st_size), "2024-01-01T00:00:00.000Z"
        return {"kind": "storage#object", "bucket": home.name, "name": key, "size": size, "updated": time}

    def send_page(self, home, prefix, start):
        keys = [path.relative_to(home).as_posix() for path in home.rglob("*") if path.is_file()]
        names = sorted({prefix + "".join(k[len(prefix) :].partition("/")[:2]) for k in keys if k.startswith(prefix)})
        page = names[start : start + 5]
        self.send_json(
            {
                "kind": "storage#objects",
                "items": [self.described(home, name) for name in page if not name.endswith("/")],
                "prefixes": [name for name in page if name.endswith("/")],
                **({"nextPageToken": str(start + 5)} if names[start + 5 :] else {}),
            }
        )


@contextmanager
def serving(folder, handler=WebHandler, tls=None, **habits):
    """A server with `url`, and with `sent`: the name, offset and length of each range that it has sent."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler, bind_and_activate=False)
    defaults = {"serves_ranges": True, "states_length": True, "absent": 404, "drops": 0, "refusal": lambda _: None}
    vars(server).update(defaults | habits, folder=folder, sent=[], request_queue_size=128)
    server.server_bind()
    server.server_activate()
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
        forget_remote()


class Relay(BaseRequestHandler):
    """Passes a connection on to `server.target`. Counts what comes back, and hangs up after `server.budget` bytes."""

    def handle(self):
        passed = 0
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.target)) as upstream:
            while data := (source := select.select([self.request, upstream], [], [])[0][0]).recv(1 << 16):
                if source is self.request:
                    upstream.sendall(data)
                    continue
                self.server.sent.append(len(data))
                self.request.sendall(data[: self.server.budget - passed])
                if (passed := passed + len(data)) >= self.server.budget:
                    return


@contextmanager
def s3_settings(**environment):
    """Each endpoint given here must be on loopback. None unsets a variable."""
    if endpoint := environment.get("AWS_ENDPOINT_URL"):
        environment["AWS_ENDPOINT_URL_S3"] = endpoint
    with pytest.MonkeyPatch.context() as patch:
        for name, value in environment.items():
            patch.delenv(name) if value is None else patch.setenv(name, value)
        forget_remote()
        yield
    forget_remote()


def failure_of(function, *arguments, **options):
    with pytest.raises(CkptscopeError) as caught:
        function(*arguments, **options)
    return caught.value


def contents(path):
    """What must not depend on where the files lie."""
    artifact = ckptscope.open(path)
    values = {name: t.sha256() if t.is_numeric else list(t.strings()) for name, t in artifact.tensors.items()}
    return artifact.kind, sorted((part.file.name, part.size, part.state) for part in artifact.parts), values


def rerooted(report, root):
    """A scan's JSON, apart from how its root is spelled."""
    return json.loads(report.to_json().replace(str(root), "ROOT"))


# One of each kind, spelled in the ways that people do.
EVERY_KIND = (
    "tf115_sharded/model.ckpt-3",
    "tf115_sharded/model.ckpt-3.data-00002-of-00004",
    "tf112_v1_sharded/model.ckpt-3-?????-of-00004",
    "tf112_v1_sharded",
    "tf222_k3_manager/",
    "tf222_k3_manager/checkpoint",
    "tf222_module/saved",
    "tf222_module/saved/saved_model.pb",
    "tf222_k3_formats/model.h5",
    "tf222_k3_formats/model.keras",
    "tf222_k3_formats/unzipped",
    "tf222_k3_sharded/model.weights.json",
    "tf222_odd_names/modèle-1",
)
