"""Multi-worker training. The chief does all file access and control flow; the other workers execute its commands."""

import logging
from collections.abc import Sequence

from keras_nmt.config import TrainingConfig
from keras_nmt.data.batching import Batch
from keras_nmt.errors import UserError
from keras_nmt.models.model_directory import ModelDirectory
from keras_nmt.models.model_spec import NetworkSpec
from keras_nmt.training.cluster import Cluster, Command
from keras_nmt.training.distribution import DeviceGroup
from keras_nmt.training.losses import LossStatistics
from keras_nmt.training.tensorflow_step import TensorFlowStep

logger = logging.getLogger(__name__)


class ChiefStep(TensorFlowStep):
    """A train step that first broadcasts its inputs to the other workers. Token ids are small relative to gradients.

    Args:
        model: Supplies the architecture and the training config.
        precision: The dtype policy.
        cluster: The cluster of which this process is the chief.
    """

    def __init__(self, model: ModelDirectory, precision: str, cluster: Cluster) -> None:
        self.cluster = cluster
        self._has_sent_variables = False
        devices, config = cluster.devices, model.config.training
        spec_json = model.get_network_spec().model_dump_json()
        with cluster.broadcast_command("build", spec=spec_json, config=config.model_dump_json(), precision=precision):
            with devices.strategy.scope():
                network = model.build_network(precision)
            super().__init__(network, config, devices.stream_count, devices)

    def __call__(
        self, batches: Sequence[Batch], learning_rate: float, seed: Sequence[int], progress_fraction: float = 0.0
    ) -> tuple[LossStatistics, float]:
        if not self._has_sent_variables:  # any checkpoint or parent model has been loaded by now
            self._send_variables()
        arrays = {f"{name}{index}": ids for index, batch in enumerate(batches) for name, ids in batch._asdict().items()}
        arguments = {"learning_rate": learning_rate, "seed": seed, "progress_fraction": progress_fraction}
        with self.cluster.broadcast_command("step", batch_count=len(batches), **arguments, **arrays):
            return super().__call__(batches, learning_rate, seed, progress_fraction)

    def _send_variables(self) -> None:
        for index, variable in enumerate(self.variables.flatten()):
            with self.cluster.broadcast_command("assign", index=index, value=variable.numpy()):
                self._has_sent_variables = True


def run_worker_loop(cluster: Cluster) -> None:
    """Execute the chief's commands until it ends the run.

    Raises:
        UserError: If the chief failed or was interrupted.
    """
    while (command := cluster.receive_command())["name"] != "end":
        match command["name"]:
            case "build":
                train_step = _build_worker_step(command, cluster.devices)
                variables = train_step.variables.flatten()
                logger.info(f"Training on {cluster.devices}. The chief reports the progress and writes the model.")
            case "assign":
                variables[command["index"]].assign(command["value"])
            case "step":
                indices = range(command["batch_count"])
                batches = [Batch(*(command[f"{name}{index}"] for name in Batch._fields)) for index in indices]
                train_step(batches, command["learning_rate"], command["seed"], command["progress_fraction"])
    if command["error"]:
        raise UserError(f"The chief stopped. {command['error']}")


def _build_worker_step(command: Command, devices: DeviceGroup) -> TensorFlowStep:
    with devices.strategy.scope():
        network = NetworkSpec.model_validate_json(command["spec"]).build_network(command["precision"])
    return TensorFlowStep(network, TrainingConfig.model_validate_json(command["config"]), devices.stream_count, devices)
