"""Chinese⇄English neural machine translation on Keras 3."""

from typing import TYPE_CHECKING, Any

from keras_nmt.errors import UserError

if TYPE_CHECKING:
    from keras_nmt.evaluation.evaluator import evaluate
    from keras_nmt.text.glossary import Glossary
    from keras_nmt.training.runner import train
    from keras_nmt.translation.translator import Translator

__all__ = ["Glossary", "Translator", "UserError", "evaluate", "train"]
__version__ = "0.2.0"

# Imported on first use, so that `import keras_nmt.layers` and `--help` load only what they need.
_LAZY_EXPORTS = {
    "Glossary": "text.glossary",
    "Translator": "translation.translator",
    "evaluate": "evaluation.evaluator",
    "train": "training.runner",
}


def __getattr__(name: str) -> Any:
    from importlib import import_module

    if name not in _LAZY_EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY_EXPORTS[name]}"), name)
