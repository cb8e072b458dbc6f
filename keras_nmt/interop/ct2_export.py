"""Exporting CTranslate2 models."""

import os
from pathlib import Path

from keras_nmt.engines.ct2_converter import convert_to_ct2, import_ctranslate2
from keras_nmt.engines.ct2_verification import (
    measure_score_error,
    require_within_tolerance,
    run_with_precision_fallback,
)
from keras_nmt.models.model_directory import ModelDirectory
from keras_nmt.text.languages import get_opposite_language


def write_ct2_models(model: ModelDirectory, output_directory: Path, precision: str | None) -> None:
    """Write and verify one model per direction, such as `zh-en`, all with the same `precision`."""

    def write_directions(precision: str) -> None:
        compute_type = "int8" if precision == "int8" else "float32"  # a CPU has no float16 arithmetic
        for target_language in model.config.targets:
            directory = output_directory / f"{get_opposite_language(target_language)}-{target_language}"
            directory.mkdir(exist_ok=True)
            reference = convert_to_ct2(model, target_language, precision, directory)
            translator = import_ctranslate2().Translator(os.fsencode(directory), compute_type=compute_type)
            require_within_tolerance(measure_score_error(translator, reference), precision, target_language)

    run_with_precision_fallback(write_directions, precision)
