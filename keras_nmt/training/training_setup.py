"""Assembling the config, data and model directory of a run, before TensorFlow is imported."""

import logging
from collections.abc import Callable, Iterable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from keras_nmt import runtime
from keras_nmt.config import Config, ConfigOverrides, build_config
from keras_nmt.config.paths import CORPUS_KEYS, PathSettings, merge_paths
from keras_nmt.data.batching import BucketBatcher
from keras_nmt.data.corpus import Corpus, load_corpus
from keras_nmt.data.preprocessing import EncodedCorpus, encode_corpus, encode_in_background
from keras_nmt.errors import Parameter, UserError
from keras_nmt.files import require_unused_path
from keras_nmt.models.input_paths import InputPaths
from keras_nmt.models.model_directory import STATE_FILE, ModelDirectory
from keras_nmt.text.dictionaries import Dictionaries
from keras_nmt.training.config_resolution import (
    CorpusStatistics,
    Hardware,
    build_requested_config,
    clear_unset_limits,
    is_rebatched,
    merge_text_settings,
    resolve_config,
    validate_dictionaries,
    validate_fine_tuning,
    validate_resume,
)
from keras_nmt.training.training_data import AugmentationResources, load_training_corpus, prepare_training_data
from keras_nmt.training.training_state import find_state_files

logger = logging.getLogger(__name__)

_INIT = Parameter("init")


@dataclass(frozen=True)
class TrainingSetup:
    """Everything that a run needs besides its devices."""

    model_directory: ModelDirectory
    corpus: Corpus
    encoded_corpus: EncodedCorpus
    input_paths: InputPaths
    parent: ModelDirectory | None = None  # the model that supplies the initial weights
    augmentation: AugmentationResources = field(default_factory=AugmentationResources)

    def create_batcher(self, use_fixed_shapes: bool) -> BucketBatcher:
        config, encoded_corpus = self.model_directory.config, self.encoded_corpus
        special_ids, batch_tokens = self.model_directory.dictionaries.special, config.training.batch_tokens
        return BucketBatcher(
            encoded_corpus.ids, config.targets, special_ids, batch_tokens, use_fixed_shapes, encoded_corpus.synthetic
        )


def prepare_new_run(overrides: ConfigOverrides, output_directory: Path, has_gpu: Callable[[], bool]) -> TrainingSetup:
    """Resolve the config and prepare the data of a new run, without creating its directory.

    Args:
        overrides: The user's settings.
        output_directory: The future model directory.
        has_gpu: Called after all validation, because it may import TensorFlow.

    Returns:
        The setup of the run.

    Raises:
        UserError: If the settings or the data are invalid, or `output_directory` is not empty.
    """
    require_unused_path(output_directory, t", or add {Parameter('resume', True)} to continue the run there")
    parent_path = build_config({"init": overrides.get("init")}).init
    parent = ModelDirectory.open(parent_path) if parent_path else None
    parent_config = parent.config if parent else None
    dictionaries = _load_dictionaries(build_requested_config(overrides, parent_config), parent)
    if dictionaries:
        overrides = merge_text_settings(overrides, dictionaries)
    requested_config = build_requested_config(overrides, parent_config)
    corpus = load_training_corpus(requested_config)
    if parent:
        _validate_parent(parent, requested_config, output_directory)
    augmentation = AugmentationResources.build(requested_config, corpus)

    cpu_config, gpu_config = _resolve_cpu_and_gpu_configs(overrides, parent, corpus, augmentation)
    # The encoded data seldom depends on the device, so a subprocess prepares it while TensorFlow is imported.
    with (
        nullcontext()
        if parent
        else encode_in_background(corpus, cpu_config, dictionaries, augmentation.synthetic_pairs)
    ):
        config = gpu_config if has_gpu() else cpu_config
    encoded_corpus, max_lengths = prepare_training_data(config, corpus, augmentation, dictionaries, parent)
    model = ModelDirectory(output_directory, config, encoded_corpus.dictionaries, max_lengths, corpus.fingerprint)
    return TrainingSetup(
        model, corpus, encoded_corpus, InputPaths.from_settings(config.model_dump()), parent, augmentation
    )


def prepare_resumed_run(overrides: ConfigOverrides, model_directory: Path) -> TrainingSetup:
    """Restore the config and the data of the run in `model_directory`.

    Raises:
        UserError: If `overrides` change a fixed setting, the training data differs, or the resume state is missing.
    """
    model = ModelDirectory.open(model_directory)
    has_state = bool(find_state_files(model_directory))
    if not has_state and any(model_directory.glob("*.weights.h5")):  # a restart would overwrite them
        raise UserError(
            t"{model_directory} has weights but no {STATE_FILE} to resume from. To train it further, use {_INIT}."
        )
    recorded_paths, requested_paths = InputPaths.load(model), InputPaths.from_settings(overrides)
    config = _resolve_resumed_config(overrides, model, recorded_paths, requested_paths)
    if has_state and is_rebatched(model.config, config):
        logger.info(
            "Steps keep their size, but the data is rebatched: this epoch will repeat some pairs and skip others."
        )
    config = _locate_corpus(config, model, recorded_paths.find_corpus_paths(model_directory, requested_paths.typed))
    corpus = load_training_corpus(config)
    if corpus.fingerprint != model.corpus_fingerprint:
        raise UserError(
            t"The training data differs from that of {model_directory}. To train on other data, use {_INIT}."
        )
    parent = ModelDirectory.open(config.init) if config.init and not has_state else None
    augmentation = AugmentationResources.restore(model_directory, config, corpus, has_state)
    encoded_corpus = encode_corpus(corpus, config, model.dictionaries, synthetic=augmentation.synthetic_pairs)
    input_paths = InputPaths(
        typed=recorded_paths.typed | {key: value for key, value in requested_paths.typed.items() if key in CORPUS_KEYS},
        absolute=InputPaths.from_settings(config.model_dump()).absolute,
    )
    return TrainingSetup(replace(model, config=config), corpus, encoded_corpus, input_paths, parent, augmentation)


def _load_dictionaries(config: Config, parent: ModelDirectory | None) -> Dictionaries | None:
    if parent:
        return parent.dictionaries
    if not config.dicts:
        return None
    dictionaries = Dictionaries.load(Path(config.dicts))
    validate_dictionaries(dictionaries, config)
    return dictionaries


def _validate_parent(parent: ModelDirectory, config: Config, output_directory: Path) -> None:
    parent.find_trained_weights()  # raises if there are none
    validate_fine_tuning(config, parent.config)
    if output_directory.resolve().is_relative_to(parent.path.resolve()):
        raise UserError(t"{Parameter('out')} must be outside {parent.path}, which fine-tuning does not modify.")


def _resolve_cpu_and_gpu_configs(
    overrides: ConfigOverrides, parent: ModelDirectory | None, corpus: Corpus, augmentation: AugmentationResources
) -> list[Config]:
    back_translated_count = sum(map(len, augmentation.synthetic_pairs.values()))
    statistics = CorpusStatistics(len(corpus.train), corpus.chinese_character_count, back_translated_count)
    parent_config, is_imported = (parent.config, parent.dictionaries.imported) if parent else (None, False)
    variants = [Hardware(has_gpu, runtime.get_cpu_count(), runtime.cpu_has_bfloat16()) for has_gpu in (False, True)]
    return [resolve_config(overrides, parent_config, statistics, hardware, is_imported) for hardware in variants]


def _resolve_resumed_config(
    overrides: ConfigOverrides, model: ModelDirectory, recorded_paths: InputPaths, requested_paths: InputPaths
) -> Config:
    paths = recorded_paths.resolve_paths(model.path)
    stored_settings = merge_paths(model.config.model_dump(), paths)
    absolute_paths = InputPaths.from_settings(stored_settings).absolute
    unchanged_paths = {  # the recorded inputs, whether they are given as relative or as absolute paths
        key: paths[key]
        for key, value in requested_paths.typed.items()
        if key not in CORPUS_KEYS
        and (value == recorded_paths.typed.get(key) or requested_paths.absolute[key] == absolute_paths.get(key))
    }
    config = build_config(stored_settings, clear_unset_limits(merge_paths(overrides, unchanged_paths)))
    validate_resume(stored_settings, config, allow_rebatching=is_rebatched(model.config, config))
    return config


def _locate_corpus(config: Config, model: ModelDirectory, candidate_paths: Iterable[PathSettings]) -> Config:
    """Return `config` with the first of `candidate_paths` that gives the corpus of `model`, or else unchanged."""
    candidate_configs = [build_config(merge_paths(config.model_dump(), paths)) for paths in candidate_paths]
    if len(candidate_configs) == 1:  # the caller checks the fingerprint
        return candidate_configs[0]
    for candidate_config in candidate_configs:
        with suppress(UserError):
            if load_corpus(candidate_config.data).fingerprint == model.corpus_fingerprint:
                return candidate_config
    return config
