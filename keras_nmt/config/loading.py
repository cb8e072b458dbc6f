"""Reading, merging, migrating and validating config overrides."""

from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from keras_nmt.config.schema import Config
from keras_nmt.errors import UserError

ConfigOverrides = dict[str, Any]


def merge_overrides(*overrides: ConfigOverrides) -> ConfigOverrides:
    """Merge nested dicts into a new one. Later `overrides` take precedence."""
    merged: ConfigOverrides = {}
    for override in overrides:
        for key, value in override.items():
            is_nested = isinstance(value, dict) and isinstance(merged.get(key), dict)
            merged[key] = merge_overrides(merged[key], value) if is_nested else value
    return merged


def build_config(*overrides: ConfigOverrides) -> Config:
    """Merge and validate config overrides.

    Args:
        *overrides: Nested dicts with the keys of `Config`. Later ones take precedence.

    Returns:
        The config, with defaults for all missing keys.

    Raises:
        UserError: If a key is unknown or a value is invalid.
    """
    try:
        return Config.model_validate(merge_overrides(*overrides))
    except ValidationError as error:
        first_error = error.errors()[0]
        key = ".".join(map(str, first_error["loc"]))
        if first_error["type"] == "extra_forbidden":
            raise UserError(f"Unknown setting {key!r}. docs/configuration.md lists every setting.") from None
        received = "" if isinstance(first_error["input"], dict) else f"; received {first_error['input']!r}"
        # A validator's UserError keeps its parameters.
        cause = first_error.get("ctx", {}).get("error", first_error["msg"])
        raise UserError(t"Setting {key}: {cause}{received}.") from None


def migrate_settings(settings: ConfigOverrides, same_run: bool) -> ConfigOverrides:
    """Migrate the contents of a config.yaml of format 1 or 2. Other formats are returned unchanged.

    Args:
        settings: The parsed file.
        same_run: True for the run that wrote the file, which keeps its `reader_version`. False for a new run.
    """
    if settings.get("format_version") not in (1, 2) or not isinstance(data := settings.get("data", {}), dict):
        return settings
    encoding_override = {"encoding": None} if data.get("encoding") == "utf-8" else {}  # the old default
    return settings | {"data": ({"reader_version": 1} if same_run else {}) | data | encoding_override}


def read_settings(path: Path) -> ConfigOverrides:
    """Parse a YAML file of config overrides, without validating them.

    Raises:
        UserError: If `path` is not valid YAML, or is not a mapping.
    """
    try:
        settings = yaml.safe_load(path.read_bytes()) or {}
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(settings, dict):
        raise UserError(f"{path} must hold `key: value` settings, as configs/example.yaml does.")
    return settings
