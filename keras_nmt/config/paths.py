"""The settings that hold file system paths, and their form without directory names."""

from collections.abc import Callable, Mapping
from typing import Any

from keras_nmt.config.loading import ConfigOverrides, merge_overrides
from keras_nmt.files import get_base_name

PathSettings = dict[str, str | list[str]]  # by dotted key, such as "data.train"

CORPUS_KEYS = ("data.train", "data.dev", "data.test")
DIRECTORY_KEYS = ("init", "dicts", "augment.back_translator")
PATH_KEYS = (*CORPUS_KEYS, "augment.thesaurus", "augment.monolingual", *DIRECTORY_KEYS)
REDACTED_DIRECTORY = "(redacted)"


def get_paths(settings: ConfigOverrides) -> PathSettings:
    """The non-empty path settings. Values of the wrong type are left for `build_config` to reject."""
    paths: PathSettings = {}
    for key in PATH_KEYS:
        value: Any = settings
        for name in key.split("."):
            value = value.get(name) if isinstance(value, dict) else None
        if value and all(isinstance(path, str) for path in (value if isinstance(value, list) else [value])):
            paths[key] = value
    return paths


def merge_paths(settings: ConfigOverrides, paths: Mapping[str, str | list[str]]) -> ConfigOverrides:
    """Return `settings` with the dotted keys of `paths` overridden."""
    split_keys = ((key.partition("."), value) for key, value in paths.items())
    return merge_overrides(
        settings, *({section: {name: value} if name else value} for (section, _, name), value in split_keys)
    )


def map_paths(paths: PathSettings, convert: Callable[[str], str]) -> PathSettings:
    """Apply `convert` to every path."""
    return {
        key: convert(value) if isinstance(value, str) else list(map(convert, value)) for key, value in paths.items()
    }


def redact_paths(paths: PathSettings) -> PathSettings:
    """Reduce each file to its base name, and each directory to `REDACTED_DIRECTORY`."""
    return map_paths(paths, get_base_name) | {key: REDACTED_DIRECTORY for key in DIRECTORY_KEYS if key in paths}


def redact_settings(settings: ConfigOverrides) -> ConfigOverrides:
    """Return `settings` with `redact_paths` applied to every path setting."""
    return merge_paths(settings, redact_paths(get_paths(settings)))
