"""The served models, and the selection of one for a request."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from keras_nmt import __version__
from keras_nmt.errors import UserError
from keras_nmt.serving.language_detection import LANGUAGE_NAMES_BY_CODE, get_opposite_code
from keras_nmt.serving.schema import LanguageEntry, ModelEntry
from keras_nmt.text.languages import parse_language
from keras_nmt.translation.translator import Translator

_WARM_UP_TEXTS = {"en": "你好", "zh": "Hello"}  # by target language


class ServedModel:
    """A translator with the metadata that the server needs.

    Args:
        name: The value of a request's `model` field that selects it.
        translator: The loaded translator.
    """

    def __init__(self, name: str, translator: Translator) -> None:
        self.name = name
        self.translator = translator
        config = translator.model_directory.config
        self.target_languages = config.targets
        self.target_codes = [code for code in LANGUAGE_NAMES_BY_CODE if parse_language(code) in config.targets]
        self.supports_alignment: bool = config.model.has_attention
        # Everything except the request that determines a translation. The version covers pre- and postprocessing.
        self.fingerprint = [
            translator.compute_content_hash(),
            translator.model_directory.max_source_lengths,
            config.text.model_dump(),
            __version__,
        ]

    def warm_up(self) -> None:
        """Translate once in each direction. Engines load lazily, which would delay the first request by seconds."""
        for target_language in self.target_languages:
            self.translator.translate_in_detail([_WARM_UP_TEXTS[target_language]], target_language, alignment=True)


class ModelRegistry:
    """The models that a server offers.

    Args:
        models: The models, in order of precedence.
    """

    def __init__(self, models: Iterable[ServedModel]) -> None:
        self.models = list(models)
        self.target_codes = [
            code for code in LANGUAGE_NAMES_BY_CODE if any(code in model.target_codes for model in self.models)
        ]

    def find_models(self, name: str | None) -> list[ServedModel]:
        """Return the model called `name`, or all models if it is None. Raise UserError for an unknown name."""
        models = [model for model in self.models if name in (None, model.name)]
        if not models:
            raise UserError(f"There is no model {name!r}. Use {' or '.join(model.name for model in self.models)}.")
        return models

    def describe_languages(self) -> list[LanguageEntry]:
        """Return the body of GET /languages. Chinese also lists its other script, a conversion that needs no model."""
        return [
            {"code": source_code, "name": name, "targets": [code for code in self.target_codes if code != source_code]}
            for source_code, name in LANGUAGE_NAMES_BY_CODE.items()
        ]

    def describe_models(self) -> list[ModelEntry]:
        """Return the `models` field of GET /health."""
        return [
            {"name": model.name, "targets": model.target_codes, "aligns": model.supports_alignment}
            for model in self.models
        ]


def load_models(paths: Sequence[Path] | None, engine: str, precision: str | None) -> list[ServedModel]:
    """Load each of `paths` as a model named after its directory, or the shipped model as "pretrained".

    Raises:
        UserError: If two directories have the same name, or if one is not a model directory.
    """
    paths_by_name: dict[str, Path | None] = {} if paths else {"pretrained": None}
    for path in paths or ():
        name = Path(os.path.normpath(path.absolute())).name  # a symlink is not resolved, so it keeps its name
        if name in paths_by_name:
            raise UserError(f"Two model directories are named {name}, so clients cannot distinguish them. Rename one.")
        paths_by_name[name] = path
    return [ServedModel(name, Translator.load(path, engine, precision)) for name, path in paths_by_name.items()]


def select_model(target_code: str, candidates: list[ServedModel]) -> ServedModel:
    """Return the first of `candidates` that translates into `target_code`, or raise UserError."""
    for model in candidates:
        if target_code in model.target_codes:
            return model
    requested_name = LANGUAGE_NAMES_BY_CODE[target_code]
    supported_name = LANGUAGE_NAMES_BY_CODE[get_opposite_code(target_code)]
    raise UserError(f"Cannot translate into {requested_name}: the model translates only into {supported_name}.")
