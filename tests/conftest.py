import os

import pytest
from hypothesis import HealthCheck, settings

os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    CKPTSCOPE_DEBUG="1",
    FSSPEC_GCS='{"token": "anon"}',
    GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT="false",
    NO_GCE_CHECK="true",
    TF_CPP_MIN_LOG_LEVEL="3",
    TF_ENABLE_ONEDNN_OPTS="0",
)
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=50, suppress_health_check=list(HealthCheck)
)
settings.register_profile("thorough", settings.get_profile("seeded"), derandomize=False, max_examples=1000)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def tf():
    """The reference."""
    import tensorflow

    return tensorflow


def pytest_sessionfinish(session):
    """In CI, a skipped test is a failure."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
