"""Converting the keyword arguments of `keras_nmt.train` into config overrides."""

import hashlib
import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from keras_nmt.cache import get_or_create_entry
from keras_nmt.config import ConfigOverrides, merge_overrides, migrate_settings, read_settings
from keras_nmt.errors import Parameter, UserError
from keras_nmt.models.input_paths import restore_paths

type CorpusArgument = str | Path | Iterable[str | Path] | Iterable[Sequence[str]]

_CONFIG_KEYS = {  # by keyword argument, which is also the name of the command's flag
    "data": "data.train",
    **{name: name for name in ("direction", "preset", "init", "dicts", "seed")},
    **{name: f"data.{name}" for name in ("dev", "test", "encoding", "columns")},
    **{name: f"training.{name}" for name in ("steps", "epochs", "minutes", "batch_tokens", "accumulate")},
    **{name: f"training.{name}" for name in ("schedule", "precision", "save_seconds")},
    **{name: f"augment.{name}" for name in ("deletion", "synonyms", "thesaurus", "thesaurus_encoding")},
    **{name: f"augment.{name}" for name in ("monolingual", "back_translator")},
}
_PAIRS_FILE = "pairs.jsonl"


def build_overrides(config: ConfigOverrides | str | Path | None, **arguments: Any) -> ConfigOverrides:
    """Merge the `arguments` that are not None over `config`, which is a nested dict or a YAML file.

    Raises:
        TypeError: If the name of an argument is unknown.
        UserError: If a corpus argument is empty or holds something other than paths or pairs.
    """
    if unknown_names := arguments.keys() - _CONFIG_KEYS.keys():
        raise TypeError(f"train() got an unexpected keyword argument {min(unknown_names)!r}")
    if isinstance(config, str | Path):
        config = restore_paths(migrate_settings(read_settings(Path(config)), same_run=False), Path(config))
    overrides = config or {}
    for name, value in arguments.items():
        if value is not None:
            section, _, key = _CONFIG_KEYS[name].partition(".")
            config_value = _convert_argument(name, value)
            overrides = merge_overrides(overrides, {section: {key: config_value} if key else config_value})
    return overrides


def _convert_argument(name: str, value: Any) -> Any:
    if name not in ("data", "dev", "test", "monolingual"):
        return os.fspath(value) if isinstance(value, os.PathLike) else value
    items: list[Any] = [value] if isinstance(value, str | os.PathLike) else list(value)
    if not items:  # an empty `data.train` would select the starter corpus
        raise UserError(t"{Parameter(name)} is empty. Give at least one file or pair, or omit it.")
    if all(isinstance(item, str | os.PathLike) for item in items):
        return list(map(os.fspath, items))
    if name == "monolingual":
        raise UserError(t"{Parameter(name)} takes only paths of text files.")
    return [str(_write_pairs(name, items))]


def _write_pairs(name: str, pairs: list[Any]) -> Path:
    """Store `pairs` in the cache as JSON Lines, which preserves tabs and newlines, and return the file."""
    for index, pair in enumerate(pairs):
        if not isinstance(pair, tuple | list) or len(pair) != 2 or not all(isinstance(text, str) for text in pair):
            raise UserError(
                t"Item {index} of {Parameter(name)} must be a (zh, en) pair of strings; received {pair!r:.80}."
            )
    content = "".join(json.dumps({"zh": zh, "en": en}) + "\n" for zh, en in pairs).encode()

    def write_file(directory: Path) -> None:
        (directory / _PAIRS_FILE).write_bytes(content)

    return get_or_create_entry("in-memory", hashlib.sha256(content).hexdigest(), [], write_file) / _PAIRS_FILE
