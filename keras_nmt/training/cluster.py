"""Joining the cluster that TF_CONFIG describes, and broadcasting the chief's commands."""

import hashlib
import io
import json
import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from keras_nmt import __version__, runtime
from keras_nmt.errors import Parameter, UserError
from keras_nmt.training.ring import JOIN_TIMEOUT_SECONDS, Address, Ring, WorkerLostError, connect_ring, derive_key
from keras_nmt.training.signal_handlers import use_default_signal_actions

if TYPE_CHECKING:
    from keras_nmt.training.distribution import DeviceGroup

logger = logging.getLogger(__name__)

Command = dict[str, Any]  # `name`, and arguments that are arrays, numbers or strings
AllReduce = Literal["tls", "tensorflow"]  # the transport that sums the gradients

_ROLES = ("chief", "worker")  # in order of rank
_TF_CONFIG_EXAMPLE = '{"cluster": {"worker": ["host1:2222", "host2:2222"]}, "task": {"type": "worker", "index": 0}}'


class Cluster:
    """One worker's view of the cluster. Collective calls must match on all workers, so the chief initiates them.

    Args:
        ring: The connection to the other workers.
        devices: The devices of all workers.
    """

    def __init__(self, ring: Ring, devices: DeviceGroup) -> None:
        self.ring = ring
        self.devices = devices
        self.is_chief = ring.rank == 0
        self.stop_event = threading.Event()  # propagates to all workers with the next command
        self._are_workers_idle = True  # whether they are waiting for a command

    @contextmanager
    def broadcast_command(self, name: str, **arguments: Any) -> Iterator[None]:
        """Send a command, which the other workers execute while the chief executes the block."""
        stream = io.BytesIO()
        np.savez(stream, name=name, allow_pickle=False, **arguments)
        self._are_workers_idle = False
        self._broadcast_bytes(stream.getvalue())
        yield
        self._are_workers_idle = True

    def receive_command(self) -> Command:
        with np.load(io.BytesIO(self._broadcast_bytes(b"")), allow_pickle=False) as arrays:
            return {name: array if array.ndim else array.item() for name, array in arrays.items()}

    def stop_workers(self, error: str = "") -> None:
        if self._are_workers_idle:  # otherwise they detect the closed connection
            with suppress(WorkerLostError), self.broadcast_command("end", error=error):
                pass

    def _broadcast_bytes(self, data: bytes) -> bytes:
        """An all-reduce to which every worker but the chief contributes zeros."""
        byte_count, stop_count = self.ring.all_reduce(np.array([len(data), self.stop_event.is_set()], np.int64))
        if stop_count:
            self.stop_event.set()
        words = np.frombuffer(data.ljust(-(-byte_count // 8) * 8, b"\0"), np.int64)
        return self.ring.all_reduce(words).tobytes()[:byte_count]


def read_tf_config() -> tuple[int, list[Address]]:
    """This process's rank, 0 for the chief, and the address of each rank. Without a cluster there are no addresses."""
    try:
        tf_config = json.loads(os.environ.get("TF_CONFIG") or "{}")
        roles = tf_config.get("cluster")
        if not roles:
            return 0, []
        tasks = [(role, index) for role in _ROLES for index in range(len(roles.get(role, [])))]
        addresses = [Address.parse(roles[role][index]) for role, index in tasks]
        if len(set(addresses)) == sum(map(len, roles.values())) and ("chief", 1) not in tasks:
            return tasks.index((tf_config["task"]["type"], int(tf_config["task"]["index"]))), addresses
    except ValueError, KeyError, TypeError, AttributeError:
        pass
    raise UserError(
        f"TF_CONFIG must give each worker, and at most one chief, its own host:port, and say which this is:\n"
        f"{_TF_CONFIG_EXAMPLE}"
    )


@contextmanager
def join_cluster(all_reduce: AllReduce = "tls") -> Iterator[Cluster | None]:
    """Yield the cluster of TF_CONFIG, or None without one. The other workers stop when the chief exits the block."""
    rank, addresses = read_tf_config()
    if len(addresses) <= 1:
        yield None
        return
    with connect_ring(addresses, rank, derive_key()) as ring:
        check_compatibility(ring, all_reduce)
        tf = runtime.import_tensorflow()
        from keras_nmt.training.distribution import DeviceGroup, get_local_devices

        if all_reduce == "tls":
            devices = DeviceGroup(get_local_devices().strategy, ring)
        else:
            devices = DeviceGroup(_create_multi_worker_strategy(addresses[rank]))
        cluster = Cluster(ring, devices)
        try:
            with _stop_workers_on_exit(cluster):
                yield cluster
        except tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError, tf.errors.InternalError:
            raise WorkerLostError from None


def check_compatibility(ring: Ring, all_reduce: AllReduce) -> None:
    """Messages carry no lengths, so workers that disagree on the protocol would deadlock. Returns once all agree."""

    def compute_digest(rank: int) -> bytes:
        return hashlib.sha256(json.dumps([__version__, all_reduce, ring.size, rank % ring.size]).encode()).digest()

    expected = compute_digest(ring.rank - 1)
    if ring.exchange(compute_digest(ring.rank), len(expected)) != expected:
        raise UserError(
            t"The workers are incompatible. All need the same keras-nmt version, the same {Parameter('all_reduce')}, "
            t"and the same workers in TF_CONFIG, each with its own index."
        )
    ring.all_reduce(np.ones(ring.size))  # a barrier


@contextmanager
def _stop_workers_on_exit(cluster: Cluster) -> Iterator[None]:
    if not cluster.is_chief:
        yield
        return
    try:
        yield
    except (UserError, OSError, KeyboardInterrupt) as error:
        cluster.stop_workers(str(error) or "It was interrupted. Restart all workers to resume the run.")
        raise
    cluster.stop_workers()


def _create_multi_worker_strategy(address: Address) -> Any:
    """TensorFlow waits for the other workers in C++, where no Python exception can reach it."""

    def exit_on_timeout() -> None:
        logger.error(f"Error: TensorFlow did not reach all workers within {JOIN_TIMEOUT_SECONDS:g} s. Check TF_CONFIG.")
        os._exit(1)

    logger.warning(
        f"With TensorFlow's all-reduce, port {address.port} is open on every interface, without authentication."
    )
    tf = runtime.import_tensorflow()
    timer = threading.Timer(JOIN_TIMEOUT_SECONDS, exit_on_timeout)
    timer.start()
    try:
        with use_default_signal_actions():
            return tf.distribute.MultiWorkerMirroredStrategy()
    except tf.errors.OpError as error:
        reason = error.message.splitlines()[0]
        raise UserError(f"Cannot join the cluster in TF_CONFIG: {reason}. Is this worker's port free?") from None
    finally:
        timer.cancel()
