"""Parallel processing in worker processes that exit with their parent."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager, suppress
from itertools import batched, chain, islice
from typing import Any

from keras_nmt import runtime
from keras_nmt.console import create_progress_bar
from keras_nmt.errors import UserError

CHUNK_SIZE = 4000
MAX_SERIAL_CHUNKS = 20  # up to this many, the other cores are better used for importing TensorFlow
_MAX_WORKERS = 32  # the parent process reads all input, and cannot supply more


def split_into_chunks[Item](items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Yield lists of `size` items. The last may be shorter."""
    return map(list, batched(items, size, strict=False))


class WorkerPool(ExitStack):
    """A process pool with one worker per core, started by the first input over `MAX_SERIAL_CHUNKS` chunks."""

    _executor: ProcessPoolExecutor | None = None

    def map[Item, Result](
        self, function: Callable[[Sequence[Item]], Result], items: Iterable[Item], label: str, total: int | None = None
    ) -> Iterator[tuple[Sequence[Item], Result]]:
        """Apply `function` to chunks of `CHUNK_SIZE` items, with a bounded number of chunks in memory.

        Args:
            function: A picklable function of one chunk.
            items: The input, consumed lazily.
            label: The description of the progress bar.
            total: The number of items, if known.

        Yields:
            Each chunk with its result, in input order.
        """
        worker_count, chunks = min(runtime.get_cpu_count(), _MAX_WORKERS), split_into_chunks(items, CHUNK_SIZE)
        first_chunks = deque(islice(chunks, MAX_SERIAL_CHUNKS + 1))
        if self._executor is None and len(first_chunks) > MAX_SERIAL_CHUNKS and worker_count > 1:
            self._executor = self.enter_context(_open_executor(worker_count, is_interruptible=False))
        chunks = chain((first_chunks.popleft() for _ in range(len(first_chunks))), chunks)
        if self._executor:
            results = _map_with_inputs(self._executor, function, chunks, buffer_size=2 * worker_count)
        else:
            results = ((chunk, function(chunk)) for chunk in chunks)
        with create_progress_bar() as progress:
            task = progress.add_task(label, total=total)
            for chunk, result in results:
                yield chunk, result
                progress.advance(task, len(chunk))


def _map_with_inputs[Item, Result](
    executor: ProcessPoolExecutor, function: Callable[[Item], Result], items: Iterator[Item], buffer_size: int
) -> Iterator[tuple[Item, Result]]:
    """Yield each item with its result, with at most `buffer_size` tasks pending."""
    pending: deque[Item] = deque()  # itertools.tee would retain dozens of chunks

    def record_item(item: Item) -> Item:
        pending.append(item)
        return item

    for result in executor.map(function, map(record_item, items), buffersize=buffer_size):
        yield pending.popleft(), result


@contextmanager
def run_in_subprocess[Result](function: Callable[..., Result], *arguments: object) -> Iterator[Future[Result]]:
    """Run `function(*arguments)` in a subprocess while the block runs.

    On exit, the block waits for the subprocess, or terminates it if the block raised.

    Yields:
        The future of the result.

    Raises:
        UserError: If the block reads the result of a subprocess that died.
    """
    with _open_executor(1, is_interruptible=True) as executor:
        future = executor.submit(function, *arguments)
        yield future
        future.exception()


@contextmanager
def _open_executor(worker_count: int, is_interruptible: bool) -> Iterator[ProcessPoolExecutor]:
    """Use `is_interruptible` only for small results: a worker killed while sending one deadlocks the pool."""
    spawn_context = multiprocessing.get_context("spawn")  # Windows has no fork, and TensorFlow is not fork-safe
    parent_connection, write_connection = spawn_context.Pipe(duplex=False)
    with (
        parent_connection,
        write_connection,
        ProcessPoolExecutor(
            worker_count, spawn_context, _initialize_worker, (parent_connection, is_interruptible)
        ) as executor,
    ):
        try:
            yield executor
        except BrokenProcessPool:
            raise UserError("A worker process ended abruptly. Check that the machine has memory to spare.") from None
        except BaseException:
            if is_interruptible:
                write_connection.close()
            executor.shutdown(cancel_futures=True)
            raise


def _initialize_worker(parent_connection: Any, is_interruptible: bool) -> None:
    def exit_with_parent() -> None:
        with suppress(EOFError, OSError):
            parent_connection.recv()  # nothing is sent: this raises when the parent closes the pipe or dies
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    if not is_interruptible and hasattr(os, "setpgid"):
        os.setpgid(0, 0)  # a SIGTERM to the process group would deadlock the pool during its shutdown
    threading.Thread(target=exit_with_parent, daemon=True).start()
