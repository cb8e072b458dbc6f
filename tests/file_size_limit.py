from contextlib import contextmanager

import pytest


@contextmanager
def limit_file_size(max_bytes):
    """Python ignores SIGXFSZ, so a write past the limit fails as it would on a full disk. None removes the limit."""
    resource = pytest.importorskip("resource")
    previous_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes or previous_limits[1], previous_limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, previous_limits)
