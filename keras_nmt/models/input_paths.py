"""The paths of a run's input files. config.yaml omits their directories, so they are recorded apart from it.

One record is in the run's resume state. A copy in the user's cache serves model directories that have no resume state.
"""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from keras_nmt.config import ConfigOverrides
from keras_nmt.config.paths import CORPUS_KEYS, PathSettings, get_paths, map_paths, merge_paths, redact_paths
from keras_nmt.data.downloads import DOWNLOADS
from keras_nmt.errors import UserError
from keras_nmt.files import get_cache_directory, write_atomically
from keras_nmt.models.model_directory import PRETRAINED_DIRECTORY, STATE_DIRECTORY, ModelDirectory

_RECORD_FILE = Path(STATE_DIRECTORY, "paths.json")


class InputPaths(BaseModel):
    typed: PathSettings  # as the user gave them, so they still resolve after the whole project has moved
    absolute: PathSettings = {}

    @classmethod
    def from_settings(cls, settings: ConfigOverrides) -> Self:
        """Relative paths in `settings` are taken from the working directory."""
        paths = get_paths(settings)
        return cls(typed=paths, absolute=map_paths(paths, partial(_join_path, Path.cwd())))

    @classmethod
    def load(cls, model: ModelDirectory) -> Self:
        """Without a record, the paths of config.yaml, which versions up to 0.2.0 stored as typed."""
        stored_paths = get_paths(model.config.model_dump())
        record = cls._read_record(model.path / _RECORD_FILE)
        if record is None and stored_paths:
            with suppress(UserError, OSError):
                record = cls._read_record(_get_cache_file(model))
        if record is None:
            return cls(typed=stored_paths)
        # A path that was edited in config.yaml overrides the record.
        keys = [key for key, value in redact_paths(record.typed).items() if stored_paths.get(key) == value]
        absolute_paths = {key: value for key, value in record.absolute.items() if key in keys}
        return cls(typed=stored_paths | {key: record.typed[key] for key in keys}, absolute=absolute_paths)

    @classmethod
    def _read_record(cls, path: Path) -> Self | None:
        try:
            return cls.model_validate(json.loads(path.read_bytes()))
        except OSError, ValueError:  # which includes pydantic's ValidationError
            return None

    def save(self, model: ModelDirectory) -> None:
        self._write_record(model.path / _RECORD_FILE)

    def save_to_cache(self, model: ModelDirectory) -> None:
        """The entry is keyed by the weights of `model`, so they must be final."""
        with suppress(UserError, OSError):  # the cache may be read-only
            self._write_record(_get_cache_file(model))

    def _write_record(self, path: Path) -> None:
        with write_atomically(path) as temporary_path:
            # json escapes the surrogates of a file name that is not valid UTF-8; pydantic's encoder rejects them.
            temporary_path.write_text(json.dumps(self.model_dump(), indent=2) + "\n", encoding="ascii")

    def iterate_candidates(self, model_directory: Path) -> Iterator[PathSettings]:
        """Yield `absolute`, then `typed` relative to each parent of `model_directory` and to the working directory."""
        working_directory = Path.cwd()
        if self.absolute:
            is_same_directory = map_paths(self.typed, partial(_join_path, working_directory)) == self.absolute
            yield self.typed if is_same_directory else self.typed | self.absolute  # the corpus cache is keyed by path
        model_directory = model_directory.resolve()
        for parent in () if model_directory == PRETRAINED_DIRECTORY.resolve() else model_directory.parents:
            yield self.typed if parent == working_directory else map_paths(self.typed, partial(_join_path, parent))
        yield self.typed

    def find_corpus_paths(self, model_directory: Path, overrides: PathSettings | None = None) -> Iterator[PathSettings]:
        """Each distinct candidate for `CORPUS_KEYS` whose files all exist. `overrides` replace their keys."""
        seen_file_lists = []
        for candidate in self.iterate_candidates(model_directory):
            paths = {key: value for key, value in (candidate | (overrides or {})).items() if key in CORPUS_KEYS}
            files = [Path(name).resolve() for name in _list_local_paths(paths)]
            if files not in seen_file_lists and all(file.is_file() for file in files):
                seen_file_lists.append(files)
                yield paths

    def resolve_paths(self, model_directory: Path) -> PathSettings:
        """For each key, the first candidate that exists, or else the recorded path."""
        resolved_paths = self.typed | self.absolute
        for candidate in reversed(list(self.iterate_candidates(model_directory))):
            resolved_paths |= {
                key: value
                for key, value in candidate.items()
                if all(map(os.path.exists, _list_local_paths({key: value})))
            }
        return resolved_paths


def restore_paths(settings: ConfigOverrides, config_file: Path) -> ConfigOverrides:
    """If `config_file` is the config.yaml of a model directory, put the full paths back into its `settings`."""
    if config_file.name == "config.yaml" and config_file.with_name("model.json").is_file():
        with suppress(UserError, OSError):  # the file is a valid --config even if the model is incomplete
            model = ModelDirectory.open(config_file.parent)
            return merge_paths(settings, InputPaths.load(model).resolve_paths(model.path))
    return settings


def _get_cache_file(model: ModelDirectory) -> Path:
    return get_cache_directory("input-paths") / f"{replace(model, checkpoint=None).compute_content_hash()}.json"


def _join_path(directory: Path, name: str) -> str:
    path = directory / os.path.expanduser(name)  # noqa: PTH111 (Path.expanduser raises for a file named "~x")
    return name if name.lower() in DOWNLOADS and not path.is_file() else str(path)


def _list_local_paths(paths: PathSettings) -> list[str]:
    names = (name for value in paths.values() for name in ([value] if isinstance(value, str) else value))
    return [name for name in names if name.lower() not in DOWNLOADS]
