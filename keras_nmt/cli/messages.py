"""Printing the library's errors and log records on stderr, with parameters spelled as flags."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from keras_nmt.errors import Message, Parameter

# The parameters whose flag is not their name with hyphens.
_FLAGS_BY_PARAMETER = {
    "allow_anonymous": "--no-api-key",
    "allowed_hosts": "--allow-host",
    "allowed_origins": "--allow-origin",
}


def format_flag(parameter: Parameter) -> str:
    """Format `Parameter("top_k", 5)` as `--top-k 5`."""
    flag = _FLAGS_BY_PARAMETER.get(parameter.name) or "--" + parameter.name.replace("_", "-")
    return flag if parameter.value is None or parameter.value is True else f"{flag} {parameter.value}"


class _StderrHandler(logging.Handler):
    """Looks up `sys.stderr` for each record, since a progress bar replaces it while it is shown."""

    def emit(self, record: logging.LogRecord) -> None:
        text = record.msg.render(format_flag) if isinstance(record.msg, Message) else self.format(record)
        print(text, file=sys.stderr, flush=True)


@contextmanager
def log_to_stderr() -> Iterator[None]:
    """Print the package's records of level INFO and above while the block runs."""
    logger, handler = logging.getLogger("keras_nmt"), _StderrHandler()
    level, propagate = logger.level, logger.propagate
    logger.setLevel(logging.INFO)
    logger.propagate = False  # TensorFlow's absl gives the root logger a handler of its own
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate
