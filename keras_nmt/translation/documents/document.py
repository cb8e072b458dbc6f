"""A parsed document, its target language, and its translation."""

import re
from importlib import import_module
from pathlib import Path

from keras_nmt.errors import Parameter, UserError
from keras_nmt.text.languages import get_language_from_code, get_opposite_language, is_traditional_code, parse_language
from keras_nmt.text.normalise import convert_to_traditional
from keras_nmt.translation.documents.direction import detect_document_language
from keras_nmt.translation.documents.formats import DOCUMENT_FORMATS, is_document
from keras_nmt.translation.documents.fragments import ParsedFile
from keras_nmt.translation.documents.passages import SegmentedParts, Translate
from keras_nmt.translation.segmenter import detect_line_language


class Document:
    """A parsed document.

    Args:
        text: The content of the file.
        path: The file's path, for its suffix and for error messages.
        format: A value of `DOCUMENT_FORMATS`. The default is the format of the suffix.

    Raises:
        UserError: If the format is unknown or `text` is malformed.
    """

    def __init__(self, text: str, path: Path, format: str | None = None) -> None:
        if not format and not is_document(path):
            raise UserError(f"{path} has no known document suffix. Use one of {', '.join(DOCUMENT_FORMATS)}.")
        self.path = path
        self._has_cr_endings = "\r" in text and "\n" not in text
        # Imported by name, so that only this format's parser is loaded.
        parser_module = import_module(f"{__package__}.{format or DOCUMENT_FORMATS[path.suffix.lower()]}")
        self._parsed_file: ParsedFile = parser_module.parse_file(
            text.replace("\r", "\n") if self._has_cr_endings else text, path
        )
        self._segmented_parts = SegmentedParts(self._parsed_file.parts)

    def resolve_target(self, to: str | None, default: str | None = None) -> str:
        """Return the target language code.

        In order of precedence: the language that the file declares, `to`, `default`, the opposite of the text's.

        Raises:
            UserError: If the declared language is unsupported or contradicts `to`.
        """
        if self._parsed_file.declared_target_language:
            return self._reconcile_target(self._parsed_file.declared_target_language, to)
        if target_code := to or default:
            return target_code
        source_language = detect_document_language(
            [*self._segmented_parts.get_texts(), *self._parsed_file.translated_sources]
        )
        return get_opposite_language(source_language or "zh")

    def translate(self, translate: Translate, to: str) -> str:
        """Return the translated file, to be saved as UTF-8.

        Args:
            translate: Translates a list of texts into `to`. It is called at most twice.
            to: The target language code.
        """
        text = self._segmented_parts.translate(translate, _format_language_tag(to))
        return text.replace("\n", "\r") if self._has_cr_endings else text

    def _reconcile_target(self, declared_code: str, to: str | None) -> str:
        if not get_language_from_code(declared_code):
            raise UserError(
                f"{self.path} has the header `Language: {declared_code}`, and only Chinese and English are supported. "
                "Make a catalog for one of them, as with `msginit -l zh_CN`."
            )
        if not to:
            return declared_code
        # A bare `zh` names no script, so it matches both.
        scripts = {is_traditional_code(code) for code in (declared_code, to) if "-" in code.replace("_", "-")}
        if parse_language(to) != parse_language(declared_code) or len(scripts) > 1:
            raise UserError(
                t"{self.path} has the header `Language: {declared_code}`, which contradicts {Parameter('to', to)}. "
                t"Omit {Parameter('to')}, or correct the header."
            )
        return declared_code if is_traditional_code(declared_code) else to


def _format_language_tag(code: str) -> str:
    """Return `code` as a BCP 47 tag: zh_TW becomes zh-TW, and chinese becomes zh."""
    return "-".join([parse_language(code), *re.findall("[A-Za-z0-9]+", code)[1:]])


def translate_document(text: str, path: Path, translate: Translate, to: str | None = None) -> str:
    """Translate a document in one direction, preserving its markup.

    Args:
        text: The content of the file.
        path: The file's path. Its suffix selects the format.
        translate: Translates a list of texts. It is called at most twice.
        to: The target language of `translate`. If `None`, `translate` is assumed to choose a direction per text,
            so it receives only the texts that are not in the document's target language.

    Returns:
        The translated file, to be saved as UTF-8.

    Raises:
        UserError: If the format is unknown, `text` is malformed, or its declared language cannot be used.
    """
    document = Document(text, path)
    target_code = document.resolve_target(to)
    target_language = parse_language(target_code)
    needs_conversion = is_traditional_code(target_code) and not is_traditional_code(to or "")

    def translate_to_target(texts: list[str]) -> list[str]:
        sources = [text for text in texts if to or detect_line_language(text) != target_language]
        translations = dict(zip(sources, translate(sources) if sources else [], strict=True))
        results = [translations.get(text, text) for text in texts]
        return list(map(convert_to_traditional, results)) if needs_conversion else results

    return document.translate(translate_to_target, target_code)
