import base64
import datetime
import gzip
import ipaddress
import os
import ssl
import sys
import traceback

import pytest

import ckptscope
from ckptscope.formats.bundle import read_index
from ckptscope.storage import failures, web
from ckptscope.storage.files import find_file
from tests.servers import EVERY_KIND, WebHandler, contents, failure_of, free_port, serving
from tests.support import FORMATS, HTML_PAGE, SHARD, codes, copy_checkpoint, run

CHECKPOINT = "tf222_k3_manager/ckpt-2"


def only_signed(name):
    def refusal(request):
        return None if request.command == "GET" and request.path == f"/{name}?Signature=hush%2Fhush" else 403

    return refusal


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(failures, "RETRY_PAUSES", (0, 0))


@pytest.mark.parametrize(
    "habits",
    [{}, {"serves_ranges": False}, {"serves_ranges": False, "states_length": False}, {"absent": 403}, {"absent": 200}],
    ids=str,
)
def test_every_kind_reads_as_from_disk(habits):
    with serving(FORMATS, **habits) as server:
        for name in EVERY_KIND:
            assert contents(f"{server.url}/{name}") == contents(f"{FORMATS}/{name}"), name


def test_sizes_reads_nothing_from_the_shard_but_the_object_graph():
    piece = ckptscope.open(FORMATS / CHECKPOINT).tensors["_CHECKPOINTABLE_OBJECT_GRAPH"].pieces[0]
    with serving(FORMATS) as server:
        ckptscope.sizes(f"{server.url}/{CHECKPOINT}")
        assert [sent[1:] for sent in server.sent if ".data-" in sent[0]] == [(piece.offset, piece.length)]
        server.sent.clear()
        ckptscope.sizes(f"{server.url}/tf115_sharded/model.ckpt-3")
        assert {sent[0] for sent in server.sent} == {"model.ckpt-3.index", "model.ckpt-3.meta"}


def test_many_small_tensors_take_few_requests():
    with serving(FORMATS) as server:
        tensors = ckptscope.ls(f"{server.url}/tf115_many_blocks/wide", sha256=True).result.tensors
    assert len(tensors) == len(read_index(find_file(f"{FORMATS}/tf115_many_blocks/wide.index")).entries) > 100
    assert len(server.sent) < 30


def test_a_server_without_ranges_sends_a_large_file_once(tmp_path):
    data = os.urandom(3 << 20)
    (tmp_path / "large").write_bytes(data)
    with serving(tmp_path, serves_ranges=False) as server:
        file = find_file(f"{server.url}/large")
        assert [file.read(start, 9) for start in (2 << 20, 5, 1 << 20)] == [
            data[s : s + 9] for s in (2 << 20, 5, 1 << 20)
        ]
    assert len(server.sent) == 1


def test_a_download_has_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(web, "MAX_DOWNLOAD_BYTES", 1000)
    with serving(FORMATS, serves_ranges=False, states_length=False) as server:
        assert failure_of(ckptscope.open, f"{server.url}/tf222_k3_formats/model.h5").code == "over-limit"


def test_a_server_that_compresses_unasked():
    class Compressing(WebHandler):
        def send_file(self, path):
            self.answer(200, gzip.compress(path.read_bytes()), Content_Encoding="gzip")

    with serving(FORMATS, Compressing) as server:
        assert contents(f"{server.url}/{CHECKPOINT}") == contents(FORMATS / CHECKPOINT)


def test_a_redirect_is_followed_with_its_range():
    class Redirecting(WebHandler):
        def do_GET(self):
            if self.path.startswith("/resolve/"):
                return self.answer(302, Location=self.path.removeprefix("/resolve"))
            return super().do_GET()

    with serving(FORMATS, Redirecting) as server:
        assert contents(f"{server.url}/resolve/{CHECKPOINT}") == contents(FORMATS / CHECKPOINT)


def test_a_signed_link_opens_and_stays_secret():
    name = "tf222_k3_formats/model.keras"
    with serving(FORMATS, refusal=only_signed(name)) as server:
        url = f"{server.url}/{name}?Signature=hush%2Fhush"
        assert contents(url) == contents(FORMATS / name)
        report = ckptscope.sizes(url)
        expired = failure_of(ckptscope.open, url + "expired")
    assert expired.code == "access-denied"
    for text in (report.to_json(), report.to_text(), str(expired)):
        assert "hush" not in text and "model.keras?***" in text


def test_a_login_in_the_url_is_used_and_stays_secret(tmp_path):
    wanted = "Basic " + base64.b64encode(b"me:hush/hush").decode()
    with serving(FORMATS, refusal=lambda request: 401 * (request.headers["Authorization"] != wanted)) as server:
        right, wrong, unquoted = (
            server.url.replace("//", f"//me:{word}@") + "/tf222_k3_manager"
            for word in ("hush%2Fhush", "hush", "hush/hush")
        )
        reports = [ckptscope.info(right), ckptscope.scan(right + "/ckpt-1", resume=tmp_path / "progress")]
        errors = [failure_of(ckptscope.open, url) for url in (wrong, unquoted)]
    assert [error.code for error in errors] == ["access-denied", "bad-url"]
    texts = [text for report in reports for text in (report.to_json(), report.to_text())]
    texts += ["".join(traceback.format_exception(error, error, None)) for error in errors]
    assert not [text for text in [*texts, (tmp_path / "progress").read_text()] if "hush" in text]


def test_each_failure_has_its_own_message(monkeypatch):
    def message(**habits):
        with serving(FORMATS, **habits) as server:
            error = failure_of(ckptscope.open, f"{server.url}/{habits.get('name', 'tf222_k3_formats/model.h5')}")
        return error.code, error.cause.partition(" (")[0]

    assert message(name="absent.h5") == ("not-found", "no such file or checkpoint on the server")
    assert message(refusal=lambda _: 403) == ("access-denied", "the server refused the login or the access")
    assert message(refusal=lambda _: 503) == ("server-error", "the server answered with HTTP 503")
    assert message(drops=99) == ("connection-lost", "the connection was dropped or timed out")
    assert message(name="tf222_module")[0] == "html-page"
    assert "cannot connect" in failure_of(ckptscope.open, f"http://127.0.0.1:{free_port()}/model.h5").cause
    monkeypatch.setitem(sys.modules, "aiohttp", None)
    assert message() == (
        "missing-extra",
        "http:// needs a package that is not installed: pip install 'ckptscope[http]'",
    )


def test_a_dropped_connection_is_tried_again():
    with serving(FORMATS, drops=2) as server:
        assert contents(f"{server.url}/{CHECKPOINT}") == contents(FORMATS / CHECKPOINT)
    assert server.drops == 0


def test_a_bare_host_gets_no_suffix(monkeypatch):
    asked = []
    measure = web._measure
    with serving(FORMATS / "tf222_module" / "saved") as server:

        def guarded(url):
            asked.append(url)
            return measure(url) if (url + "/").startswith(server.url + "/") else None

        monkeypatch.setattr(web, "_measure", guarded)
        assert ckptscope.open(server.url).kind == "saved_model"
    assert all((url + "/").startswith(server.url + "/") for url in asked)


def test_a_changed_file_is_read_again(tmp_path):
    with serving(tmp_path) as server:
        for name in ("ckpt-1", "ckpt-2"):
            prefix = copy_checkpoint(FORMATS / "tf222_k3_manager" / name, tmp_path / "my run" / "ckpt")
            assert contents(f"{server.url}/my run/ckpt") == contents(f"{server.url}/my%20run/ckpt") == contents(prefix)
        (tmp_path / "my run" / f"ckpt{SHARD}").write_bytes(HTML_PAGE)
        assert codes(ckptscope.ls(f"{server.url}/my run/ckpt")) == {"html-page"}


def certificate_for_loopback(path):
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.timezone.utc)
    name, day = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "loopback")]), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(private + builder.add_extension(address, False).sign(key, hashes.SHA256()).public_bytes(pem))
    return path


@pytest.mark.parametrize("serves_ranges", [True, False])
def test_https_checks_the_certificate(tmp_path, serves_ranges):
    certificate = certificate_for_loopback(tmp_path / "loopback.pem")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    with serving(FORMATS, tls=tls, serves_ranges=serves_ranges) as server:
        url = f"{server.url}/{CHECKPOINT}"
        assert "no secure connection" in failure_of(ckptscope.open, url).cause
        done = run("ls", url, "--sha256", "--json", env={**os.environ, "SSL_CERT_FILE": str(certificate)})
    assert (done.returncode, done.stderr) == (0, "")
    assert (
        done.stdout.strip().replace(server.url, str(FORMATS))
        == ckptscope.ls(FORMATS / CHECKPOINT, sha256=True).to_json()
    )
