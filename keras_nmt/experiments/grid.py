"""Validating a grid file and expanding it into training variants and decoding variants."""

import json
from dataclasses import dataclass, fields
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, NamedTuple, Self

from keras_nmt.config import Config, ConfigOverrides, build_config, merge_overrides, read_settings
from keras_nmt.config.paths import get_paths, redact_paths
from keras_nmt.config.presets import get_preset
from keras_nmt.decoding.options import SearchOptions
from keras_nmt.errors import Parameter, UserError

MAX_ROWS = 1000
_SECTION_NAMES = ("settings", "variants", "grid")
_BUDGET_KEYS = ("training.minutes", "training.steps", "training.epochs")
_DECODING_KEYS = {field.name for field in fields(SearchOptions)} - {"n_best", "seed"}  # `seed` is the training seed
_SAMPLING_SEED = 1

type FlatSettings = dict[str, Any]  # keyed by dotted path, such as model.width
type Axes = dict[str, list[Any]]  # the values of each dotted path


class GridPoint(NamedTuple):
    """One combination of settings."""

    labels: dict[str, str]  # the table cell of each varied key
    settings: ConfigOverrides

    @property
    def name(self) -> str:
        return ", ".join(label if key == "variant" else f"{key} {label}" for key, label in self.labels.items())


@dataclass(frozen=True)
class Grid:
    """An expanded grid file.

    Args:
        training_points: The config overrides of each run.
        decoding_points: The decoding options. Every run is scored with each of them.
        budget: The `minutes`, `steps` or `epochs` of every run.
    """

    training_points: list[GridPoint]
    decoding_points: list[GridPoint]
    budget: dict[str, int | float]

    @classmethod
    def load(cls, path: Path, overrides: ConfigOverrides) -> Self:
        """Read and validate a grid file.

        Args:
            path: A YAML file with the sections `settings`, `variants` and `grid`.
            overrides: Takes precedence over `settings`. It may not set a key that varies.

        Raises:
            UserError: If a setting is invalid, there is no budget, or the grid exceeds `MAX_ROWS`.
        """
        shared, variants, axes = _read_sections(path)
        flat_overrides = _flatten_settings(overrides)
        _validate_varied_keys({key for variant in variants.values() for key in variant}, axes, flat_overrides)
        if any(key in _BUDGET_KEYS for key in flat_overrides):
            shared = {key: value for key, value in shared.items() if key not in _BUDGET_KEYS}
        shared |= flat_overrides
        if (row_count := len(variants) * prod(map(len, axes.values()))) > MAX_ROWS:
            raise UserError(f"{path} expands to {row_count:,} rows, over the limit of {MAX_ROWS:,}. Split the grid.")

        shared_decoding = {key: shared.pop(key) for key in _DECODING_KEYS & set(shared)}
        training_points = [
            _build_training_point(
                ({"variant": name} if name else {}) | _format_labels(point, axes), shared | variant | point
            )
            for name, variant in variants.items()
            for point in _expand_axes({key: values for key, values in axes.items() if key not in _DECODING_KEYS})
        ]
        decoding_points = [
            _build_decoding_point(_format_labels(point, axes), shared_decoding | point)
            for point in _expand_axes({key: values for key, values in axes.items() if key in _DECODING_KEYS})
        ]
        return cls(training_points, decoding_points, _extract_budget(training_points[0].settings))


def _read_sections(path: Path) -> tuple[FlatSettings, dict[str, FlatSettings], Axes]:
    content = read_settings(path)
    for name, section in content.items():
        if name not in _SECTION_NAMES or not isinstance(section, dict | None):
            raise UserError(f"{path}: cannot use {name!r}. A grid file holds the mappings settings, variants and grid.")
    settings, variants, grid = (content.get(name) or {} for name in _SECTION_NAMES)
    if not variants and not grid:
        raise UserError(f"{path} varies nothing. Add `variants` or a `grid`, as docs/evaluation.md shows.")
    for name, variant in variants.items():
        if not isinstance(variant, dict | None):
            raise UserError(f"Variant {name} must hold `key: value` settings; received {variant!r}.")
    axes = _flatten_settings(grid)
    for key, values in axes.items():
        if not isinstance(values, list) or not values or any(isinstance(value, dict) for value in values):
            raise UserError(f"In the grid, {key} needs a list of values, such as [1, 5]; received {values!r:.60}.")
        if len(set(map(_format_value, values))) < len(values):
            raise UserError(f"In the grid, {key} has the same value twice.")
    flat_variants = {str(name): _flatten_settings(variant or {}) for name, variant in variants.items()}
    return _flatten_settings(settings), flat_variants or {"": {}}, axes


def _validate_varied_keys(variant_keys: set[str], axes: Axes, overrides: FlatSettings) -> None:
    varied_keys = variant_keys | set(axes)
    for invalid_keys, reason in (
        (varied_keys & set(_BUDGET_KEYS), "cannot vary: every run has the same budget. Put it under `settings`"),
        (variant_keys & _DECODING_KEYS, "is a decoding option, which all variants share. Put it under `grid`"),
        (variant_keys & set(axes), "is set by a variant and by the grid. Keep one of the two"),
        (varied_keys & set(overrides), "varies in the grid file, so it cannot be overridden. Omit it"),
    ):
        if invalid_keys:
            raise UserError(f"{min(invalid_keys)} {reason}.")


def _extract_budget(settings: ConfigOverrides) -> dict[str, int | float]:
    flat_settings = _flatten_settings(settings)
    budget = {key.removeprefix("training."): flat_settings[key] for key in _BUDGET_KEYS if flat_settings.get(key)}
    if not budget:
        raise UserError(
            t"Every run needs the same budget. "
            t"Specify {Parameter('minutes')}, {Parameter('steps')} or {Parameter('epochs')}."
        )
    return budget


def _build_training_point(labels: dict[str, str], settings: FlatSettings) -> GridPoint:
    point = GridPoint(labels, _unflatten_settings(settings))
    for section, defaults in Config().model_dump().items():
        if isinstance(defaults, dict) and (keys := set(settings) & set(defaults) - set(Config.model_fields)):
            raise UserError(f"Unknown setting {min(keys)!r}. With its section, write {section}.{min(keys)}.")
    try:
        config = build_config(get_preset(str(settings["preset"])) if settings.get("preset") else {}, point.settings)
    except UserError as error:
        raise UserError(t"With {point.name}: {error}" if labels else error.message) from None
    canonical = _flatten_settings(config.model_dump())  # so that 10 and 10.0 hash to the same run
    return GridPoint(labels, _unflatten_settings({key: canonical[key] for key in settings if key in canonical}))


def _build_decoding_point(labels: dict[str, str], options: FlatSettings) -> GridPoint:
    if not SearchOptions(**options).is_sampling:
        return GridPoint(labels, options)
    if options.get("beam", 1) > 1:
        raise UserError("Sampling replaces beam search. Omit `beam` from a grid that samples.")
    return GridPoint(labels, options | {"seed": _SAMPLING_SEED})


def _expand_axes(axes: Axes) -> list[FlatSettings]:
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def _format_labels(point: FlatSettings, axes: Axes) -> dict[str, str]:
    return {key: _format_axis_label(key, value, axes[key]) for key, value in point.items()}


def _format_axis_label(key: str, value: Any, axis_values: list[Any]) -> str:
    """Redact paths as in config.yaml. Labels that then collide get their 1-based index on the axis."""
    labels = [
        _format_value(redact_paths(get_paths(_unflatten_settings({key: axis_value}))).get(key, axis_value))
        for axis_value in axis_values
    ]
    index = list(map(_format_value, axis_values)).index(_format_value(value))
    return labels[index] if labels.count(labels[index]) == 1 else f"{labels[index]} #{index + 1}"


def _format_value(value: Any) -> str:
    if isinstance(value, list):
        return " ".join(map(_format_value, value)) or "none"
    return json.dumps(value) if isinstance(value, bool | None) else str(value)


def _flatten_settings(settings: dict[Any, Any], prefix: str = "") -> FlatSettings:
    """Flatten one level of sections. Deeper nesting is left for config validation to reject."""
    flat_settings: FlatSettings = {}
    for key, value in settings.items():
        is_section = isinstance(value, dict) and not prefix
        flat_settings |= _flatten_settings(value, f"{key}.") if is_section else {f"{prefix}{key}": value}
    return flat_settings


def _unflatten_settings(settings: FlatSettings) -> ConfigOverrides:
    items = ((key.partition("."), value) for key, value in settings.items())
    return merge_overrides(*({section: {name: value} if name else value} for (section, _, name), value in items))
