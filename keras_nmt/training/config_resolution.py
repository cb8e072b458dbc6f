"""Resolving the user's overrides into a complete config. Every function here is pure."""

from typing import NamedTuple

from keras_nmt.config import Config, ConfigOverrides, TextConfig, build_config, merge_overrides
from keras_nmt.config.presets import get_preset, select_preset
from keras_nmt.errors import Parameter, UserError
from keras_nmt.text.dictionaries import Dictionaries

DEFAULT_EPOCHS = 20
GPU_BATCH_TOKENS = 3000
_STARTER_CORPUS_LIMITS = {"epochs": 15, "minutes": 2.5}
_FINE_TUNING_DEFAULTS: ConfigOverrides = {"training": {"learning_rate": 5e-4, "warmup_steps": 20, "epochs": 5}}
# OPUS-MT was trained on a far larger corpus, and its 65,000 logits per token need small batches.
_IMPORTED_FINE_TUNING_DEFAULTS: ConfigOverrides = {
    "training": {
        "optimiser": "adam",
        "learning_rate": 3e-5,
        "warmup_steps": 50,
        "weight_decay": 0.0,
        "batch_tokens": 500,
        "accumulate": 4,
        "epochs": 3,
    }
}
# Each entry applies from its number of epochs on, over the earlier entries.
_REGULARIZATION_BY_MIN_EPOCHS: dict[int, ConfigOverrides] = {
    0: {"model": {"dropout": 0.0}},
    3: {"model": {"dropout": 0.05}},
    12: {"model": {"dropout": 0.1}, "training": {"consistency": 2.0, "weight_decay": 0.25, "validations": 10}},
    80: {  # the hyperparameters of the pretrained model
        "model": {"dropout": 0.2, "token_dropout": 0.05},
        "training": {"consistency": 2.5, "weight_decay": 0.15, "learning_rate": 3e-3},
        "data": {"bpe_dropout_copies": 1},
    },
}
_LIMIT_KEYS = ("minutes", "steps", "epochs")
_MUTABLE_KEYS_ON_RESUME = {
    *_LIMIT_KEYS,
    *("format_version", "patience", "validations", "precision", "keep_checkpoints", "save_seconds"),
    *("encoding", "train", "dev", "test"),  # checked through the corpus fingerprint instead
}
_MUTABLE_KEYS_ON_FINE_TUNING = {"dropout", "token_dropout", "position_dropout"}
_INIT = Parameter("init")


class CorpusStatistics(NamedTuple):
    pair_count: int
    chinese_character_count: int
    back_translated_pair_count: int = 0


class Hardware(NamedTuple):
    has_gpu: bool
    cpu_count: int
    has_cpu_bfloat16: bool


def resolve_config(
    overrides: ConfigOverrides,
    parent_config: Config | None,
    corpus_statistics: CorpusStatistics,
    hardware: Hardware,
    is_parent_imported: bool = False,
) -> Config:
    """Complete the config of a new run with defaults that suit the corpus, the limits and the hardware.

    Args:
        overrides: The user's settings, which take precedence over every default.
        parent_config: The config of the model to fine-tune, if any.
        corpus_statistics: The size of the training data.
        hardware: The machine to train on.
        is_parent_imported: Whether the model to fine-tune was imported from OPUS-MT.

    Returns:
        The complete config.

    Raises:
        UserError: If a key or value of `overrides` is invalid.
    """
    if parent_config is None:
        defaults = _compute_defaults(build_requested_config(overrides, None), corpus_statistics, hardware)
    else:
        defaults = merge_overrides(
            _get_inherited_settings(parent_config),
            _FINE_TUNING_DEFAULTS,
            _get_gpu_defaults(parent_config) if hardware.has_gpu else {},
            _IMPORTED_FINE_TUNING_DEFAULTS if is_parent_imported else {},
        )
    return build_config(defaults, clear_unset_limits(overrides))


def build_requested_config(overrides: ConfigOverrides, parent_config: Config | None) -> Config:
    """Validate `overrides` on top of the parent or the preset, whose architecture determines the valid keys."""
    preset_name = build_config({"preset": overrides.get("preset")}).preset
    preset_settings = get_preset(preset_name) if preset_name else {}
    return build_config(_get_inherited_settings(parent_config) if parent_config else preset_settings, overrides)


def clear_unset_limits(overrides: ConfigOverrides) -> ConfigOverrides:
    """If `overrides` sets one of `minutes`, `steps` and `epochs`, make it clear the default or stored others."""
    has_limit = any(overrides.get("training", {}).get(key) for key in _LIMIT_KEYS)
    return merge_overrides({"training": dict.fromkeys(_LIMIT_KEYS)}, overrides) if has_limit else overrides


def merge_text_settings(overrides: ConfigOverrides, dictionaries: Dictionaries) -> ConfigOverrides:
    """Add the tokenization settings of existing `dictionaries`, which scoring reads from the config.

    Raises:
        UserError: If `overrides` contradicts them.
    """
    tokenizer_settings = dictionaries.zh.get_settings() | dictionaries.en.get_settings()
    text_settings = {key: value for key, value in tokenizer_settings.items() if key in TextConfig.model_fields}
    if changes := _describe_changes(text_settings, text_settings | overrides.get("text", {}), set()):
        raise UserError(f"The dictionaries already exist, so text.{changes} cannot change.")
    return merge_overrides(overrides, {"text": text_settings})


def round_up_accumulation(config: Config, device_count: int) -> Config:
    """Round `training.accumulate` up to a multiple of `device_count`, so that no device is idle."""
    accumulate = -(-config.training.accumulate // device_count) * device_count
    return build_config(config.model_dump(), {"training": {"accumulate": accumulate}})


def validate_dictionaries(dictionaries: Dictionaries, config: Config) -> None:
    """Raise `UserError` if a new model with `config` cannot reuse `dictionaries`."""
    if dictionaries.imported:
        raise UserError(t"Those dictionaries belong to an imported model. To fine-tune that model, use {_INIT}.")
    if config.shares_ids and not dictionaries.shared:
        raise UserError(
            t"Those dictionaries were built for one direction, without copy_words. "
            t"Add {Parameter('direction', 'zh-en')} or en-zh."
        )


def validate_fine_tuning(config: Config, parent_config: Config) -> None:
    """Raise `UserError` if `config` is incompatible with the weights of the parent."""
    parent_architecture, architecture = parent_config.model.model_dump(), config.model.model_dump()
    if changes := _describe_changes(parent_architecture, architecture, _MUTABLE_KEYS_ON_FINE_TUNING):
        raise UserError(t"{_INIT} keeps the model's architecture, so {changes} cannot change.")
    if not set(config.targets) <= set(parent_config.targets):
        raise UserError(t"That model translates only {parent_config.direction}. Omit {Parameter('direction')}.")
    if config.preset != parent_config.preset or config.dicts:
        raise UserError(
            t"{_INIT} supplies the architecture and dictionaries. Omit {Parameter('preset')} and {Parameter('dicts')}."
        )


def is_rebatched(stored_config: Config, config: Config) -> bool:
    """Whether `config` splits steps of the same token count into a different number of batches."""
    old, new = stored_config.training, config.training
    return new.accumulate != old.accumulate and new.batch_tokens == old.batch_tokens * old.accumulate // new.accumulate


def validate_resume(stored_settings: ConfigOverrides, config: Config, allow_rebatching: bool) -> None:
    """Raise `UserError` if `config` changes a setting that is fixed for the whole run."""
    mutable_keys = _MUTABLE_KEYS_ON_RESUME | ({"batch_tokens", "accumulate"} if allow_rebatching else set())
    if changes := _describe_changes(stored_settings, config.model_dump(), mutable_keys):
        raise UserError(
            t"{Parameter('resume', True)} cannot change {changes}. Omit that, or start from this model with {_INIT}."
        )


def _get_inherited_settings(parent_config: Config) -> ConfigOverrides:
    return parent_config.model_dump(include={"direction", "preset", "text", "model"})


def _get_gpu_defaults(config: Config) -> ConfigOverrides:
    return {"training": {"batch_tokens": GPU_BATCH_TOKENS, "xla": config.model.architecture == "transformer"}}


def _compute_defaults(requested_config: Config, statistics: CorpusStatistics, hardware: Hardware) -> ConfigOverrides:
    pair_count, character_count, back_translated_count = statistics
    preset_name = requested_config.preset or select_preset(
        requested_config.model.architecture, pair_count + back_translated_count, hardware.has_gpu
    )
    explicit_settings, preset_settings = requested_config.model_dump(exclude_unset=True), get_preset(preset_name)
    if hardware.has_gpu:
        preset_settings = merge_overrides(
            _get_gpu_defaults(build_config(preset_settings, explicit_settings)), preset_settings
        )
    limits = {"epochs": DEFAULT_EPOCHS} if requested_config.data.train else _STARTER_CORPUS_LIMITS
    example_count = len(requested_config.targets) * pair_count + back_translated_count
    tokens_per_epoch = example_count * (character_count / pair_count + 1)
    epochs = _estimate_epochs(build_config(preset_settings, explicit_settings), tokens_per_epoch, hardware)
    regularization = (
        settings for min_epochs, settings in _REGULARIZATION_BY_MIN_EPOCHS.items() if epochs >= min_epochs
    )
    return merge_overrides({"preset": preset_name, "training": limits}, *regularization, preset_settings)


def _estimate_epochs(config: Config, tokens_per_epoch: float, hardware: Hardware) -> float:
    """Accurate to a factor of about 2, which suffices to select the regularization."""
    training, model = config.training, config.model
    epoch_limits = [training.epochs]
    if training.steps:
        epoch_limits.append(training.steps * training.accumulate * training.batch_tokens / tokens_per_epoch)
    if training.minutes:
        layer_count = model.encoder_layers + model.decoder_layers
        parameter_count = model.width * (
            layer_count * (5 * model.width + 2 * model.feed_forward) + config.text.english_merges
        )
        cpu_flops = hardware.cpu_count**0.8 * (2.5e11 if hardware.has_cpu_bfloat16 else 1.3e11)
        flops = 1e13 if hardware.has_gpu else cpu_flops
        epoch_limits.append(training.minutes * 60 * flops / (6 * parameter_count * tokens_per_epoch))
    return min(filter(None, epoch_limits), default=DEFAULT_EPOCHS)


def _describe_changes(old: ConfigOverrides, new: ConfigOverrides, ignored_keys: set[str]) -> str:
    changes = (
        _describe_changes(value, new[key], ignored_keys)
        if isinstance(value, dict)
        else f"{key} (from {value} to {new[key]})"
        for key, value in old.items()
        if key not in ignored_keys and value != new[key]
    )
    return ", ".join(filter(None, changes))
