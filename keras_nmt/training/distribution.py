"""Data parallelism over one device, the GPUs of this machine, or the devices of a cluster."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import tensorflow as tf

from keras_nmt import runtime
from keras_nmt.training.ring import Ring


class DeviceGroup:
    """The devices that hold a replica of the weights. They are indexed across the cluster, worker by worker.

    Args:
        strategy: The distribution strategy. Defaults to the current one.
        ring: The connection to the other workers, if `strategy` covers only this process. Construction is then
            a collective operation, which every worker must perform.
    """

    def __init__(self, strategy: tf.distribute.Strategy | None = None, ring: Ring | None = None) -> None:
        self.strategy = strategy or tf.distribute.get_strategy()
        self._ring = ring
        self.replica_count: int = self.strategy.num_replicas_in_sync
        self._local_replica_ids = self._get_local_replica_ids()
        self.device_count, first_index = self.replica_count, 0
        if ring:
            replica_counts = ring.all_reduce(np.eye(ring.size, dtype=np.int64)[ring.rank] * self.replica_count)
            self.device_count, first_index = int(replica_counts.sum()), int(replica_counts[: ring.rank].sum())
        self.local_indices: list[int] = [first_index + replica_id for replica_id in self._local_replica_ids]
        self.gpu_details = runtime.get_gpu_details()

    def __str__(self) -> str:
        gpu_details = self.gpu_details
        name = (
            f"{runtime.get_cpu_count()} CPU cores" if gpu_details is None else gpu_details.get("device_name", "a GPU")
        )
        return name if self.device_count == 1 else f"{self.device_count} devices (here {name})"

    @property
    def stream_count(self) -> int:
        """The number of batches that one device processes concurrently."""
        return 1 if self.gpu_details is not None else min(2, runtime.get_cpu_count())

    def resolve_precision(self, precision: str) -> str:
        """Return `precision`, or for `"auto"` the fastest dtype policy on these devices."""
        if precision != "auto":
            return precision
        return runtime.select_precision(self.gpu_details, runtime.cpu_has_bfloat16())

    def compile_function(
        self, function: Callable[..., Any], *input_specs: Any, xla: bool
    ) -> Callable[[list[tuple]], list[Any]]:
        """Trace `function` into a graph that maps a list of arguments per local device to a list of results."""
        replica_function = tf.function(function, autograph=False, jit_compile=True) if xla else function

        def run_on_replicas(device_arguments: list[tuple]) -> list[Any]:
            distributed_arguments = self.strategy.experimental_distribute_values_from_function(
                lambda context: device_arguments[self._local_replica_ids.index(context.replica_id_in_sync_group)]
            )
            results = self.strategy.run(lambda arguments: replica_function(*arguments), (distributed_arguments,))
            return list(self.strategy.experimental_local_results(results))

        graph_function = tf.function(run_on_replicas, autograph=False)
        return graph_function.get_concrete_function([input_specs] * len(self.local_indices))

    def sum_across_replicas(self, tensors: list[tf.Tensor]) -> list[tf.Tensor]:
        """Inside a compiled function, sum each tensor over the replicas of `strategy`."""
        if self.replica_count == 1:
            return tensors
        device_tensors = [tf.identity(tensor) for tensor in tensors]  # function arguments have no device placement
        return tf.distribute.get_replica_context().all_reduce("SUM", device_tensors)

    def sum_across_workers(self, device_tensors: list[list[tf.Tensor]]) -> list[list[tf.Tensor]]:
        """Before `sum_across_replicas`: give the first local device the sums over the ring, and the others zeros."""
        if self._ring is None:
            return device_tensors
        local_sums = [tf.add_n(list(tensors)).numpy() for tensors in zip(*device_tensors, strict=True)]
        flat_total = self._ring.all_reduce(np.concatenate(local_sums, axis=None))
        parts = np.split(flat_total, np.cumsum([local_sum.size for local_sum in local_sums])[:-1])
        totals = [tf.constant(part.reshape(local_sum.shape)) for part, local_sum in zip(parts, local_sums, strict=True)]
        return [totals, *([tf.zeros_like(total) for total in totals] for _ in device_tensors[1:])]

    def _get_local_replica_ids(self) -> list[int]:
        replica_ids = self.strategy.experimental_distribute_values_from_function(
            lambda context: context.replica_id_in_sync_group
        )
        return list(self.strategy.experimental_local_results(replica_ids))


@cache  # a second strategy would reuse the instance keys of the first one's collective ops
def get_local_devices() -> DeviceGroup:
    """Return all visible GPUs or, without any, the logical CPU devices, of which there is normally one."""
    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    device_names = [device.name for device in devices]
    return DeviceGroup(tf.distribute.MirroredStrategy(device_names) if len(device_names) > 1 else None)
