"""Why a server handed nothing over, in words that name the cause and hold no secret."""

from __future__ import annotations

import errno
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from ckptscope.errors import AccessError, CkptscopeError
from ckptscope.storage import paths
from ckptscope.storage.entry import removed

DENIED, DROPPED, SERVER_ERROR = "access-denied", "connection-lost", "server-error"
_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs", "http": "http", "https": "http"}
_LOGIN_HINTS = {
    "s3": "check AWS_PROFILE or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and the bucket's policy",
    "gcs": "log in with gcloud auth application-default login, or set GOOGLE_APPLICATION_CREDENTIALS",
    "http": "check the login in the URL, or whether a signed link has expired",
}
# The libraries behind fsspec are optional, so their exceptions are known by name.
_NO_LOGIN = {"NoCredentialsError", "PartialCredentialsError", "ProfileNotFound"}
_REFUSED = {"PermissionError", "GoogleAuthError", "TokenRetrievalError", "UnauthorizedSSOTokenError"}
_UNTRUSTED = {"ClientSSLError", "SSLCertVerificationError"}
_UNREACHABLE = {
    "ClientConnectorError", "EndpointConnectionError", "ConnectTimeoutError", "ConnectionTimeoutError",
    "ConnectionRefusedError", "gaierror",
}  # fmt: skip
_DROPPED = {
    "ClientPayloadError", "ClientConnectionError", "ConnectionClosedError", "ConnectionError", "IncompleteReadError",
    "ReadTimeoutError", "ResponseStreamingError", "TimeoutError", "HTTPClientError",
}  # fmt: skip
_MOST_DETAIL = 200
RETRY_PAUSES = (0.2, 1.0)
MAX_RETRY_AFTER_SECONDS = 60

Answer = TypeVar("Answer")


def _scheme(url: str) -> str:
    return url.partition("://")[0].lower()


def failure(url: str, cause: str, code: str) -> AccessError:
    return AccessError(paths.redact(url), cause, code=code)


def of_status(url: str, status: int) -> AccessError:
    if status in (401, 403):
        return _refused(url, f"HTTP {status}")
    return failure(url, f"the server answered with HTTP {status}", SERVER_ERROR)


def _refused(url: str, detail: str) -> AccessError:
    hint = _LOGIN_HINTS.get(_EXTRAS.get(_scheme(url), ""), "check the login")
    return failure(url, f"the server refused the login or the access ({detail}); {hint}", DENIED)


def _detail(url: str, error: BaseException) -> str:
    """A library may quote a secret without the rest of its URL."""
    text = paths.redact(str(error))
    public = set(re.findall(r"[^/:@?&=]+", paths.redact(url)))
    for word in sorted(set(re.findall(r"[^/:@?&=]{4,}", url)) - public, key=len, reverse=True):
        text = text.replace(word, "***")
    return " ".join(text.split())[:_MOST_DETAIL].rstrip(".") or type(error).__name__


def _explain(url: str, error: Exception) -> AccessError:
    kinds = {kind.__name__ for link in (error, error.__cause__) for kind in type(link).__mro__}
    scheme, detail = _scheme(url), _detail(url, error)
    if isinstance(error, ImportError) or (scheme in _EXTRAS and "ModuleNotFoundError" in kinds):
        install = f"pip install 'ckptscope[{_EXTRAS[scheme]}]'" if scheme in _EXTRAS else detail
        return failure(url, f"{scheme}:// needs a package that is not installed: {install}", "missing-extra")
    if isinstance(error, FileNotFoundError):
        return removed(url)
    if kinds & _NO_LOGIN:
        cause = f"no login was found ({detail}); set AWS_PROFILE, or FSSPEC_S3_ANON=true for a public bucket"
        return failure(url, cause, DENIED)
    if kinds & _REFUSED or getattr(error, "code", None) in (401, 403) or detail.startswith("Forbidden"):
        return _refused(url, detail)
    if kinds & _UNTRUSTED:
        cause = f"no secure connection could be made ({detail}); SSL_CERT_FILE can name a private authority"
        return failure(url, cause, "unreachable")
    if kinds & _UNREACHABLE:
        return failure(url, f"cannot connect to the server ({detail})", "unreachable")
    if kinds & _DROPPED:
        return failure(url, f"the connection was dropped or timed out ({detail}); try again", DROPPED)
    if isinstance(error, OSError) and error.errno == errno.ENOSPC:
        return failure(url, "the disk is too full for a temporary copy; TMPDIR can name another folder", "unreachable")
    if isinstance(error, ValueError) or "ParamValidationError" in kinds:
        return failure(url, f"is not a URL that can be opened ({detail})", "bad-url")
    return failure(url, f"the server did not hand it over ({detail})", SERVER_ERROR)


class BusyError(AccessError):
    """The server said when to ask again."""

    seconds = 0.0


def retried(url: str, attempt: Callable[[], Answer], causes: tuple[str, ...] = (DROPPED, SERVER_ERROR)) -> Answer:
    for pause in RETRY_PAUSES:
        try:
            with explained(url):
                return attempt()
        except AccessError as error:
            asked = error.seconds if isinstance(error, BusyError) else 0
            if error.code not in causes or asked > MAX_RETRY_AFTER_SECONDS:
                raise
        time.sleep(max(pause, asked))
    with explained(url):
        return attempt()


@contextmanager
def explained(url: str) -> Iterator[None]:
    try:
        yield
    except CkptscopeError:
        raise
    except Exception as error:
        # A traceback of the original would show the URL's secrets.
        raise _explain(url, error) from None
