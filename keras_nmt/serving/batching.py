"""Dynamic batching of concurrent requests."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from anyio.from_thread import BlockingPortal

from keras_nmt.decoding.options import Hypothesis, SearchOptions
from keras_nmt.engines.base import Engine, TokenIds
from keras_nmt.serving.async_utils import map_concurrently
from keras_nmt.text.languages import Language

# A blocking function that returns one result per item. Jobs with equal functions can share a batch.
type BatchFunction = Callable[[list[Any]], list[Any]]

MAX_BATCH_LENGTH = 1500  # characters or tokens; bounds how long a batch occupies a worker
_BATCH_DELAY_FRACTION = 0.15  # of the previous batch's duration
_MAX_SLICE_TOKENS = 750


class _Job(NamedTuple):
    items: list[Any]
    future: asyncio.Future[list[Any]]


class BatchScheduler:
    """Runs one batch per worker thread. Jobs that arrive while all workers are busy share the next batch.

    Batch functions are scheduled round-robin, so a job waits for at most one batch of each other function.
    Only the event loop accesses the state, so there are no locks.

    Args:
        max_batch_size: The maximum number of items in a batch of several jobs.
        worker_count: The number of worker threads.
        record_batch_size: Called with the item count of each batch.
    """

    def __init__(self, max_batch_size: int, worker_count: int, record_batch_size: Callable[[int], None]) -> None:
        self.max_batch_size = max_batch_size
        self.worker_count = worker_count
        self.record_batch_size = record_batch_size
        self._executor = ThreadPoolExecutor(worker_count, "batch")
        self._queues: dict[BatchFunction, deque[_Job]] = {}
        self._batch_tasks: set[asyncio.Task[None]] = set()
        self._queued_job_count = self._running_job_count = 0
        self._delay_timer: asyncio.TimerHandle | None = None
        self._dispatch_threshold = 1  # the number of queued jobs that starts a batch

    async def run_job(self, function: BatchFunction, items: list[Any]) -> list[Any]:
        """Return `function(items)`, possibly computed in one batch with other callers' items."""
        job = _Job(items, asyncio.get_running_loop().create_future())
        self._queues.setdefault(function, deque()).append(job)
        self._queued_job_count += 1
        if self._queued_job_count >= self._dispatch_threshold:
            self._dispatch_batches()
        return await job.future

    def _dispatch_batches(self) -> None:
        if self._delay_timer:
            self._delay_timer.cancel()
        self._delay_timer, self._dispatch_threshold = None, 1
        while self._queues and len(self._batch_tasks) < self.worker_count:
            function = next(iter(self._queues))
            if jobs := self._dequeue_jobs(function):
                self._running_job_count += len(jobs)
                self._batch_tasks.add(asyncio.create_task(self._run_batch(function, jobs)))

    def _dequeue_jobs(self, function: BatchFunction) -> list[_Job]:
        """Pop the oldest jobs that fit in a batch. The remainder moves to the end of the round-robin order."""
        queue = self._queues.pop(function)
        jobs: list[_Job] = []
        item_count = total_length = 0
        while queue:
            job = queue[0]
            if not job.future.cancelled():
                item_count += len(job.items)
                total_length += sum(map(len, job.items))
                if jobs and (item_count > self.max_batch_size or total_length > MAX_BATCH_LENGTH):
                    self._queues[function] = queue
                    break
                jobs.append(job)
            queue.popleft()
            self._queued_job_count -= 1
        return jobs

    async def _run_batch(self, function: BatchFunction, jobs: list[_Job]) -> None:
        start_time = time.perf_counter()
        await self._execute_jobs(function, jobs)
        self._batch_tasks.discard(asyncio.current_task())
        # A client often sends its next request immediately after a response. A short delay until this worker's
        # fraction of the jobs is queued keeps batches large. For a single client the threshold is 1, so it never waits.
        jobs_per_worker = (self._running_job_count + self._queued_job_count) // self.worker_count
        self._dispatch_threshold = min(self.max_batch_size, jobs_per_worker)
        self._running_job_count -= len(jobs)
        if self._queued_job_count >= self._dispatch_threshold:
            self._dispatch_batches()
        elif not self._delay_timer:
            delay_seconds = _BATCH_DELAY_FRACTION * (time.perf_counter() - start_time)
            self._delay_timer = asyncio.get_running_loop().call_later(delay_seconds, self._dispatch_batches)

    async def _execute_jobs(self, function: BatchFunction, jobs: list[_Job]) -> None:
        items = [item for job in jobs for item in job.items]
        self.record_batch_size(len(items))
        try:
            results = iter(await asyncio.get_running_loop().run_in_executor(self._executor, function, items))
        except Exception as error:
            if len(jobs) > 1:  # retry each separately, so that only the job that caused the error fails
                for job in jobs:
                    await self._execute_jobs(function, [job])
            elif not jobs[0].future.cancelled():
                jobs[0].future.set_exception(error)
            return
        for job in jobs:
            job_results = [next(results) for _ in job.items]
            if not job.future.cancelled():
                job.future.set_result(job_results)


@dataclass(frozen=True)
class _SearchFunction:
    """A batch function that compares by value, so that equal searches from different requests share batches."""

    engine: Engine
    target_language: Language
    options: SearchOptions
    sampling_key: object  # unique per request when sampling, otherwise None

    def __call__(self, sources: list[TokenIds]) -> list[list[Hypothesis]]:
        return self.engine.search(sources, self.target_language, self.options)


class ScheduledEngine(Engine):
    """An engine that submits one request's sentences to the scheduler in slices, interleaved with other requests.

    It slices token ids, below the Translator, so a long text is segmented, checked and joined exactly as on the
    command line, even if it is a single line.

    Args:
        engine: The engine that computes the results.
        scheduler: The server's scheduler.
        portal: The portal to the scheduler's event loop, from `run_in_thread`.
    """

    def __init__(self, engine: Engine, scheduler: BatchScheduler, portal: BlockingPortal) -> None:
        super().__init__(engine.models, engine.precision)
        self.engine = engine
        self.scheduler = scheduler
        self.portal = portal

    def search(
        self, sources: Sequence[TokenIds], target_language: Language, options: SearchOptions
    ) -> list[list[Hypothesis]]:
        function = _SearchFunction(self.engine, target_language, options, self if options.is_sampling else None)
        return self._run_in_slices(function, sources, sources)

    def compute_attention(
        self, sources: Sequence[TokenIds], targets: Sequence[TokenIds], target_language: Language
    ) -> list[np.ndarray]:
        def compute_slice_attention(pairs: list[tuple[TokenIds, TokenIds]]) -> list[np.ndarray]:
            slice_sources, slice_targets = zip(*pairs, strict=True)
            return self.engine.compute_attention(slice_sources, slice_targets, target_language)

        return self._run_in_slices(compute_slice_attention, sources, list(zip(sources, targets, strict=True)))

    def validate_options(self, options: SearchOptions) -> None:
        self.engine.validate_options(options)

    def load_direction(self, target_language: Language) -> object:
        return self.engine.load_direction(target_language)

    def search_batch(
        self, sources: list[TokenIds], target_language: Language, options: SearchOptions
    ) -> list[list[Hypothesis]]:
        return self.engine.search_batch(sources, target_language, options)

    def score_batch(
        self, sources: list[TokenIds], targets: list[TokenIds], target_language: Language
    ) -> list[np.ndarray]:
        return self.engine.score_batch(sources, targets, target_language)

    def compute_attention_batch(
        self, sources: list[TokenIds], targets: list[TokenIds], target_language: Language
    ) -> list[np.ndarray]:
        return self.engine.compute_attention_batch(sources, targets, target_language)

    def _run_in_slices(self, function: BatchFunction, sources: Sequence[TokenIds], items: Sequence[Any]) -> list[Any]:
        """Return `function(items)`, computed in slices whose `sources` have similar lengths."""
        if not items:
            return []
        sorted_indices = sorted(range(len(sources)), key=lambda index: -len(sources[index]))
        slices, start = [], 0
        while start < len(sorted_indices):
            padded_length = len(sources[sorted_indices[start]]) + 1
            slice_size = max(1, min(self.scheduler.max_batch_size, _MAX_SLICE_TOKENS // padded_length))
            slices.append([items[index] for index in sorted_indices[start : start + slice_size]])
            start += slice_size
        max_concurrency = max(1, self.scheduler.worker_count - 1)  # one worker stays free for other requests
        run_slice = partial(self.scheduler.run_job, function)
        slice_results = self.portal.call(map_concurrently, run_slice, slices, max_concurrency)
        results = dict(zip(sorted_indices, chain.from_iterable(slice_results), strict=True))
        return [results[index] for index in range(len(items))]
