"""Checks on path options that apply to every command."""

import argparse
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from typing import Any

from keras_nmt.errors import UserError

_PATH_METAVARS = ("FILE", "DIR", "PATH")
_OUTPUT_FLAGS = {"output": "-o", "attention": "--attention", "out": "--out"}  # by `dest`
_MODEL_FILE_PATTERNS = (
    "config.yaml",
    "model.json",
    "corpus.json",
    "summary.json",
    "training-hashes.bin",
    "*.weights.h5",
    "state*.npz",
)
_MODEL_SUBDIRECTORIES = ("dicts", "checkpoints", "logs", "state", "augmentation")


class StoreAction(argparse.Action):
    """argparse's `store` action, except that a second value for a path option is an error, not an override."""

    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, values: Any, option: str | None = None
    ) -> None:
        previous_value = getattr(namespace, self.dest)
        if self.metavar in _PATH_METAVARS and previous_value is not self.default and previous_value != values:
            raise argparse.ArgumentError(
                self, f"takes one path, but received {previous_value} and {values}. Pass it once"
            )
        setattr(namespace, self.dest, values)


def check_output_paths(args: argparse.Namespace) -> None:
    """Raise UserError if an output option names an input, a file of a model directory or another output."""
    outputs = {flag: path for dest, flag in _OUTPUT_FLAGS.items() if (path := getattr(args, dest, None))}
    # A device or pipe, such as /dev/null, is written to and not replaced.
    outputs = {flag: path for flag, path in outputs.items() if path.is_file() or not path.exists()}
    for (flag, path), (other_flag, other_path) in combinations(outputs.items(), 2):
        if path.resolve() == other_path.resolve() or _is_same_file(path, other_path):
            raise UserError(f"{flag} and {other_flag} both name {path}. Use a different path for each.")
    for flag, path in outputs.items():
        for input_path in _iterate_input_paths(args):
            if _is_same_file(path, input_path):
                raise UserError(f"{flag} would overwrite the input {input_path}. Choose another path.")
        # The path itself may be a symlink out of a model directory, or into one.
        for resolved_path in (path.parent.resolve() / path.name, path.resolve()):
            for directory in filter(_is_model_directory, resolved_path.parents):
                if _is_model_file(resolved_path, directory):
                    raise UserError(f"{flag} would overwrite a file of the model {directory}. Choose another path.")


def _iterate_input_paths(args: argparse.Namespace) -> Iterator[Path]:
    """Yield every path that the command may read, with the files of each model directory."""
    from keras_nmt.models.model_directory import PRETRAINED_DIRECTORY

    values = [value for dest, value in vars(args).items() if dest not in _OUTPUT_FLAGS]
    items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    paths = [item.expanduser() for item in items if isinstance(item, Path)]
    yield from (*paths, Path("/dev/stdin"))  # stdin may be redirected from a file
    # A checkpoint is in its model directory or in a subdirectory of it.
    directories = {
        directory for path in (*paths, PRETRAINED_DIRECTORY) for directory in (path, *path.absolute().parents[:2])
    }
    for directory in filter(_is_model_directory, directories):
        patterns = (*_MODEL_FILE_PATTERNS, *(f"{name}/**/*" for name in _MODEL_SUBDIRECTORIES))
        yield from (path for pattern in patterns for path in directory.glob(pattern))


def _is_same_file(path: Path, other_path: Path) -> bool:
    return path.is_file() and other_path.is_file() and path.samefile(other_path)


def _is_model_directory(path: Path) -> bool:
    return (path / "model.json").is_file() and (path / "config.yaml").is_file()


def _is_model_file(path: Path, model_directory: Path) -> bool:
    """Top-level names are reserved even before training writes them. Users may keep other files beside them."""
    top_level_name, *nested_parts = path.relative_to(model_directory).parts
    if nested_parts:
        return top_level_name in _MODEL_SUBDIRECTORIES and path.exists()
    return any(path.match(pattern, case_sensitive=False) for pattern in _MODEL_FILE_PATTERNS)
