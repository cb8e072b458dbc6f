"""A run on TensorFlow: build the train step and the callbacks, fit, and test the best weights."""

import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from threading import Event

import keras

from keras_nmt.console import format_shell_command
from keras_nmt.data.augmentation.augmenter import Augmenter
from keras_nmt.decoding.options import DEFAULT_BEAM_SIZE
from keras_nmt.engines.keras_engine import KerasEngine
from keras_nmt.errors import Message, Parameter
from keras_nmt.evaluation.metrics import compute_corpus_scores
from keras_nmt.evaluation.overlap import measure_overlap, warn_of_overlap
from keras_nmt.evaluation.training_record import (
    RECORD_FILENAME,
    load_parent_record,
    load_training_record,
    write_training_record,
)
from keras_nmt.text.languages import LANGUAGES, get_opposite_language
from keras_nmt.training.callbacks import CheckpointCallback, EarlyStoppingCallback, ProgressCallback, ValidationCallback
from keras_nmt.training.checkpointing import CheckpointManager
from keras_nmt.training.cluster import Cluster
from keras_nmt.training.distribution import DeviceGroup
from keras_nmt.training.fine_tuning import transfer_weights
from keras_nmt.training.multi_worker import ChiefStep
from keras_nmt.training.result import DirectionScores, TrainingResult
from keras_nmt.training.tensorboard_callback import TensorBoardCallback
from keras_nmt.training.tensorflow_step import build_train_step
from keras_nmt.training.trainer import Trainer
from keras_nmt.training.training_setup import TrainingSetup
from keras_nmt.training.validation import Validator, shuffle_pairs, translate_with_timeout
from keras_nmt.translation.translator import Translator

logger = logging.getLogger(__name__)

_SAMPLE_COUNT = 3


class TrainingRun:
    """Builds the network and restores any saved state.

    Args:
        setup: The config and the data. Its model directory must exist and be locked.
        devices: The devices to train on.
        start_time: The `time.monotonic()` from which `training.minutes` counts.
        cluster: The cluster of which this process is the chief, if any.

    Raises:
        UserError: If the saved state is corrupt or belongs to different dev pairs.
    """

    def __init__(
        self, setup: TrainingSetup, devices: DeviceGroup, start_time: float, cluster: Cluster | None = None
    ) -> None:
        self.setup = setup
        self.model = model = setup.model_directory
        self.devices = devices
        self.stop_event = cluster.stop_event if cluster else Event()
        self.precision = precision = devices.resolve_precision(model.config.training.precision)
        keras.utils.set_random_seed(model.config.seed)
        train_step = ChiefStep(model, precision, cluster) if cluster else build_train_step(model, precision, devices)
        self.network = network = train_step.network
        if setup.parent:
            transfer_weights(network, model.dictionaries, setup.parent)
        self.engine = KerasEngine(model)
        self.checkpoint_manager = CheckpointManager(model, network, train_step.variables)

        config, xla = model.config, model.config.training.xla
        get_embeddings = network.source_embedding.table.numpy
        augmenter = Augmenter(config, setup.encoded_corpus, setup.augmentation.thesaurus, get_embeddings, xla)
        state = self.checkpoint_manager.state_store.load()
        self.trainer = Trainer(
            train_step, setup.create_batcher(xla), config, start_time, state, augmenter, setup.corpus
        )
        validator = Validator(model, setup.corpus.dev, train_step, self.engine) if setup.corpus.dev else None
        self.validation = ValidationCallback(self.trainer, validator) if validator else None

    def fit(
        self, callbacks: Sequence[keras.callbacks.Callback], stop_handler: Callable[[Event], AbstractContextManager]
    ) -> None:
        """Train, calling `callbacks` after the built-in ones. See `keras_nmt.train` for the arguments."""
        self.setup.input_paths.save(self.model)  # before config.yaml, which may hold the only copy of the paths
        self.model.write_config(self.model.path)  # a resumed run's new limits, which have passed all validation
        self._record_training_data()
        self._log_start()
        trainer, early_stopping = self.trainer, EarlyStoppingCallback(self.trainer)
        with (
            TensorBoardCallback(self.model.path / "logs", self.validation) as tensorboard,
            ProgressCallback(trainer) as progress,
            stop_handler(self.stop_event),
        ):
            # Early stopping precedes the checkpoint, which stores its decision.
            validation_callbacks = [self.validation, early_stopping] if self.validation else []
            checkpoint = CheckpointCallback(trainer, self.checkpoint_manager, tensorboard.flush)
            trainer.fit([*validation_callbacks, progress, tensorboard, checkpoint, *callbacks], self.stop_event)
        if trainer.state.step == trainer.initial_step and not early_stopping.should_stop:
            minutes, epochs, steps = map(Parameter, ("minutes", "epochs", "steps"))
            logger.info(Message(t"This run has reached its limit. To continue, raise {minutes}, {epochs} or {steps}."))
        self.setup.input_paths.save_to_cache(self.model)

    def evaluate_best_weights(self) -> TrainingResult:
        """Load the best weights, and score them on as many test pairs as the time limit allows."""
        self.network.load_weights(self.model.find_trained_weights())
        self.engine.set_weights(self.network.get_weights())
        state, budget = self.trainer.state, self.trainer.budget
        timeout = self.trainer.time_estimator.compute_test_timeout(budget.max_seconds - budget.elapsed_seconds)
        test_scores, samples = self._translate_test_pairs(timeout)
        return TrainingResult(
            model_directory=self.model.path,
            step_count=state.step,
            parameter_count=self.network.count_params(),
            precision=self.precision,
            device_count=self.devices.device_count,
            target_tokens_per_second=state.timed_token_count / (state.timed_seconds or 1),
            seconds_to_first_step=self.trainer.seconds_to_first_step,
            pair_counts=self.setup.corpus.get_counts(),
            best_dev_bleu=state.best_bleu if self.validation else None,
            test_scores=test_scores,
            samples=samples,
        )

    def _translate_test_pairs(self, timeout: float) -> tuple[dict[str, DirectionScores], list[tuple[str, str]]]:
        """Return the scores by direction and sample translations, which come from other pairs if need be."""
        corpus = self.setup.corpus
        pairs = shuffle_pairs(corpus.test) or corpus.dev[:_SAMPLE_COUNT] or corpus.train[:_SAMPLE_COUNT]
        pairs, translations = translate_with_timeout(
            Translator(self.model, self.engine), pairs, DEFAULT_BEAM_SIZE, timeout
        )
        test_scores: dict[str, DirectionScores] = {}
        samples: list[tuple[str, str]] = []
        for target_language, hypotheses in translations.items():
            source_language = get_opposite_language(target_language)
            if corpus.test:
                references = [getattr(pair, target_language) for pair in pairs]
                scores = compute_corpus_scores(
                    hypotheses, references, target_language, self.model.config.text.lowercase
                )
                direction = f"{source_language}-{target_language}"
                test_scores[direction] = DirectionScores(scores.bleu, scores.chrf, scores.signature, len(pairs))
            samples += zip([getattr(pair, source_language) for pair in pairs[:_SAMPLE_COUNT]], hypotheses, strict=False)
        return test_scores, samples

    def _record_training_data(self) -> None:
        """Write the training record, which a resumed run of an earlier version lacks too."""
        setup, model = self.setup, self.model
        if not (model.path / RECORD_FILENAME).exists():
            pair_files = [setup.corpus.train, *setup.augmentation.synthetic_pairs.values()]
            parent_record = load_training_record(setup.parent) if setup.parent else load_parent_record(model)
            write_training_record(
                model.path, (pair for file in pair_files for pair in file.iterate_texts()), parent_record
            )
        test_pairs = ((pair.zh, pair.en) for pair in setup.corpus.test)
        if model.config.init and (overlap := measure_overlap(model, test_pairs)).pairs:
            warn_of_overlap(overlap, model, [])

    def _log_start(self) -> None:
        config, dictionaries = self.model.config, self.model.dictionaries
        sizes = " and ".join(f"{len(dictionaries[language].vocabulary):,} {language}" for language in LANGUAGES)
        origin = f"Fine-tuning {config.init}" if config.init else f"Preset {config.preset}"
        logger.info(f"{origin}, {config.direction}: {self.network.count_params():,} parameters, {sizes} tokens.")
        log_directory = format_shell_command(self.model.path / "logs")
        logger.info(f"Training on {self.devices} in {self.precision}. To watch: tensorboard --logdir {log_directory}")
        if config.training.accumulate % self.devices.device_count:
            accumulate = Parameter("accumulate", config.training.accumulate)
            logger.warning(Message(t"{accumulate} is not a multiple of the device count, so some devices will idle."))
        if self.trainer.initial_step:
            logger.info(f"Resuming from step {self.trainer.initial_step:,}.")
