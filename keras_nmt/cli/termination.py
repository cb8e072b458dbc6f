"""SIGTERM and SIGHUP as an exception, so that a command deletes its temporary files before it exits."""

import signal
import sys
import threading
from _thread import interrupt_main
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_REDELIVERY_DELAY_SECONDS = 0.05


class Terminated(KeyboardInterrupt):
    """Raised on SIGTERM or SIGHUP. It subclasses KeyboardInterrupt so that the same cleanup code runs."""

    def __init__(self, signal_number: signal.Signals) -> None:
        super().__init__()
        self.signal_number = signal_number


@contextmanager
def raise_on_termination() -> Iterator[None]:
    """Raise `Terminated` in the main thread on SIGTERM or SIGHUP while the block runs.

    `train` and `serve` replace the SIGTERM handler. SIGHUP is forwarded to whichever handler is installed.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    signal_number, previous_hook = signal.SIGTERM, sys.unraisablehook

    def raise_terminated(*_: object) -> None:
        # `timeout` signals the process and then its group. The repeat must not interrupt the cleanup.
        if not isinstance(sys.exception(), Terminated):
            raise Terminated(signal_number)

    def forward_hangup(*_: object) -> None:
        nonlocal signal_number
        if signal_number != signal.SIGHUP:  # both the terminal and the shell send it
            signal_number = signal.SIGHUP
            signal.raise_signal(signal.SIGTERM)

    def redeliver_termination(unraisable: Any) -> None:
        """Python discards an exception that is raised in a finalizer or a weak reference's callback."""
        if unraisable.exc_type is Terminated:
            threading.Timer(_REDELIVERY_DELAY_SECONDS, interrupt_main, [signal.SIGTERM]).start()
        else:
            previous_hook(unraisable)

    with ExitStack() as stack:
        for name, handler in (("SIGTERM", raise_terminated), ("SIGHUP", forward_hangup)):
            handled_signal = getattr(signal, name, None)  # Windows has no SIGHUP
            if handled_signal and signal.getsignal(handled_signal) == signal.SIG_DFL:  # nohup ignores SIGHUP
                stack.callback(signal.signal, handled_signal, signal.signal(handled_signal, handler))
        stack.callback(setattr, sys, "unraisablehook", previous_hook)
        sys.unraisablehook = redeliver_termination
        yield
