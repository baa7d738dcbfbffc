import pytest

from ckptscope.live.process import start_worker


@pytest.fixture(scope="session")
def worker():
    """Starting TensorFlow is slow, so the tests share one."""
    with start_worker(timeout=3600) as started:
        yield started
