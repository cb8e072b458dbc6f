"""The typed config of a run. A YAML file overrides the preset, and flags override the file."""

from keras_nmt.config.loading import ConfigOverrides, build_config, merge_overrides, migrate_settings, read_settings
from keras_nmt.config.schema import (
    FORMAT_VERSION,
    AugmentConfig,
    Config,
    DataConfig,
    ModelConfig,
    TextConfig,
    TrainingConfig,
)

__all__ = [
    "FORMAT_VERSION",
    "AugmentConfig",
    "Config",
    "ConfigOverrides",
    "DataConfig",
    "ModelConfig",
    "TextConfig",
    "TrainingConfig",
    "build_config",
    "merge_overrides",
    "migrate_settings",
    "read_settings",
]
