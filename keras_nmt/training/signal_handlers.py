"""Signal handlers for the `train` command. `keras_nmt.train` installs none by itself."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def handle_stop_signals(stop_event: threading.Event) -> Iterator[None]:
    """Make SIGINT and SIGTERM set `stop_event`, so that no step is interrupted. A second signal acts as before."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    previous_handlers = {
        signal_number: signal.getsignal(signal_number)
        for signal_number in (signal.SIGINT, signal.SIGTERM)
        if is_main_thread
    }

    def restore_handlers() -> None:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)

    def request_stop(*_: object) -> None:
        stop_event.set()
        restore_handlers()

    for signal_number in previous_handlers:
        signal.signal(signal_number, request_stop)
    try:
        yield
    finally:
        restore_handlers()


@contextmanager
def use_default_signal_actions() -> Iterator[None]:
    """Let a signal end the process during a wait in C++, where no Python handler runs."""
    with ExitStack() as stack:
        for signal_number in signal.Signals:
            if signal_number.name in ("SIGINT", "SIGTERM", "SIGHUP") and callable(signal.getsignal(signal_number)):
                stack.callback(signal.signal, signal_number, signal.signal(signal_number, signal.SIG_DFL))
        yield
