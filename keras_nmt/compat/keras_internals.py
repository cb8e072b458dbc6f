"""Undocumented Keras behavior that saving and loading depend on. Importing this module does not import Keras."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

_FUNCTIONAL_CLASS_NAME = "Functional"


class _NamedBuffer(io.BytesIO):
    """Keras selects the format by `str(path)`, and passes the object on to h5py, which accepts a stream."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self._name = name

    def __fspath__(self) -> str:
        return self._name

    __str__ = __fspath__


def write_hdf5(save_function: Callable[[Any], object], path: Path) -> None:
    """Write an HDF5 file through memory, because the HDF5 library crashes the process when a disk write fails.

    Args:
        save_function: A Keras model's `save` or `save_weights`.
        path: The file to write.

    Raises:
        OSError: If the write fails.
        RuntimeError: If Keras did not write to the buffer.
    """
    buffer = _NamedBuffer(path.name)
    save_function(buffer)
    if not (content := buffer.getvalue()):
        raise RuntimeError(f"Unsupported Keras version: it did not write {path.name} to the stream that it received.")
    path.write_bytes(content)


def patch_optimizer_build(model: Any) -> None:
    """Make `model.optimizer.build([])` use `model.trainable_variables`.

    Keras's `.h5` loader builds the optimizer on the model's top-level variables. A functional model has none, so the
    saved state is silently dropped, and the next `fit` fails on variables that the optimizer does not know. Building
    the optimizer in `compile` instead would fix the set of variables before `fit`, and outside its distribution scope.

    Raises:
        RuntimeError: If the optimizer has no `build` method.
    """
    original_build = getattr(model.optimizer, "build", None)
    if original_build is None:
        raise RuntimeError(f"Unsupported Keras version: `{type(model.optimizer).__name__}.build` does not exist.")
    model.optimizer.build = lambda variables: original_build(variables or model.trainable_variables)


def override_functional_loader(loader_class: type) -> None:
    """Deserialize every model that was saved as Keras's private class `Functional` with `loader_class.from_config`.

    Raises:
        RuntimeError: If Keras has no such class.
    """
    import keras

    if all(subclass.__name__ != _FUNCTIONAL_CLASS_NAME for subclass in keras.Model.__subclasses__()):
        raise RuntimeError(f"Unsupported Keras version: {keras.__version__} has no class `{_FUNCTIONAL_CLASS_NAME}`.")
    keras.saving.get_custom_objects()[_FUNCTIONAL_CLASS_NAME] = loader_class
