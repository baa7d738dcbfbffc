"""Remote files and scans."""

from ckptscope.findings.code import Code

# fmt: off
BAD_URL = Code("bad-url", "error", "The URL is malformed, or its scheme unknown")
MISSING_EXTRA = Code("missing-extra", "error", "A package that the scheme or the cluster needs is not installed")
ACCESS_DENIED = Code("access-denied", "error", "The disk or the server refused access")
UNREACHABLE = Code("unreachable", "error", "The disk or the server cannot be reached")
CONNECTION_LOST = Code("connection-lost", "error", "The connection was dropped or timed out")
SERVER_ERROR = Code("server-error", "error", "The server answered with an error")
WORKER_LOST = Code(
    "worker-lost", "error", "An artifact killed its worker twice",
    "{path}: each worker that examined it died, most likely for lack of memory.",
)
INTERNAL_ERROR = Code(
    "internal-error", "error", "A bug in ckptscope stopped the work on one artifact",
    "{path}: internal error, please report it ({exception}: {error})",
)
CHANGED_WHILE_READ = Code("changed-while-read", "error", "Something else wrote to a file while it was being read")
REMOVED_WHILE_READ = Code("removed-while-read", "note", "A file was removed while it was being read, as a job rotates")
