"""Exporting a model. Each export is reloaded and verified before it is renamed to its final path."""

import shutil
from contextlib import ExitStack
from pathlib import Path

from keras_nmt.engines.ct2_converter import import_ctranslate2, require_convertible
from keras_nmt.errors import Parameter, UserError
from keras_nmt.files import create_directory_atomically, require_unused_path, write_atomically
from keras_nmt.models.model_directory import ModelDirectory
from keras_nmt.runtime import import_tensorflow


def export_model(model: ModelDirectory, format: str, output_path: Path, precision: str | None = None) -> Path:
    """Write `model` and its dictionaries for other applications.

    Args:
        model: The model to export.
        format: `"h5"` or `"keras"`, which write a file, or `"savedmodel"` or `"ct2"`, which write a directory.
        output_path: The file or directory to create.
        precision: The weight type of a `"ct2"` export. Defaults to int8 if that is accurate enough.

    Returns:
        The directory of the exported dictionaries.

    Raises:
        UserError: If `output_path` exists, the arguments conflict, or the export's outputs differ from `model`'s.
    """
    if precision and format != "ct2":
        raise UserError(
            t"{Parameter('precision')} is for {Parameter('format', 'ct2')}. The other formats hold float32."
        )
    if format in ("h5", "keras"):
        return _export_file(model, format, output_path)
    return _export_directory(model, format, output_path, precision)


def _export_directory(model: ModelDirectory, format: str, output_directory: Path, precision: str | None) -> Path:
    require_unused_path(output_directory)
    if format == "ct2":
        require_convertible(model)
        import_ctranslate2()  # reports a missing extra before TensorFlow's slow import
    import_tensorflow()
    from keras_nmt.interop.ct2_export import write_ct2_models
    from keras_nmt.interop.saved_model import write_saved_model

    with create_directory_atomically(output_directory) as temporary_directory:
        if format == "savedmodel":
            write_saved_model(model, temporary_directory)
        else:
            write_ct2_models(model, temporary_directory, precision)
        model.dictionaries.save(temporary_directory / "dicts")
    return output_directory / "dicts"


def _export_file(model: ModelDirectory, format: str, output_path: Path) -> Path:
    if output_path.suffix != f".{format}" or output_path.name.endswith(".weights.h5"):
        raise UserError(t"Keras selects the format by suffix. Set {Parameter('out')} to a name such as model.{format}.")
    dictionary_directory = output_path.with_name(f"{output_path.name}.dicts")
    require_unused_path(output_path)
    require_unused_path(dictionary_directory)
    import_tensorflow()
    from keras_nmt.interop.keras_export import write_keras_model

    with ExitStack() as rollback:
        with write_atomically(output_path) as temporary_path:
            write_keras_model(model, temporary_path)
            with create_directory_atomically(dictionary_directory) as temporary_directory:
                model.dictionaries.save(temporary_directory)
            rollback.callback(shutil.rmtree, dictionary_directory)  # the fsync of `output_path` can still fail
        rollback.pop_all()
    return dictionary_directory
