"""Loading a test set, and the translations and references that are line-aligned with it."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Self

from keras_nmt.data.corpus import is_scorable, report_unscorable, resolve_corpus_files
from keras_nmt.data.readers import Pair, read_corpora
from keras_nmt.errors import Message, Parameter, UserError
from keras_nmt.evaluation.provenance import find_training_corpus
from keras_nmt.files import read_lines, strip_line_ending
from keras_nmt.models.model_directory import ModelDirectory
from keras_nmt.text.languages import LANGUAGE_NAMES, Language, detect_language, get_opposite_language

logger = logging.getLogger(__name__)

_DETECTION_SAMPLE_SIZE = 200  # lines


@dataclass(frozen=True)
class EvaluationDataset:
    """The sentences to score on, excluding those with a blank or invalid side.

    Args:
        name: Identifies the dataset in messages.
        keep_mask: For each input sentence, whether it is in `texts`.
        texts: The sentences by language. There is one language if only references are known.
        encoding: The encoding of line-aligned files. None means UTF-8.
    """

    name: str
    keep_mask: list[bool]
    texts: dict[Language, list[str]]
    encoding: str | None

    @classmethod
    def from_corpus(cls, names: list[str], encoding: str | None, columns: str | None) -> Self:
        """Read the corpus files or downloadable corpora in `names`."""
        pairs = list(read_corpora(resolve_corpus_files(names), encoding, columns))
        return cls._from_records(" and ".join(names), pairs, encoding)

    @classmethod
    def from_pairs(cls, pairs: Iterable[object], encoding: str | None) -> Self:
        """Use in-memory (zh, en) `pairs`. Raises UserError for an item of another type, or for (en, zh) order."""
        texts: dict[Language, list[str]] = {"zh": [], "en": []}
        for index, pair in enumerate(pairs):
            match pair:
                case (str(zh), str(en)):
                    texts["zh"].append(zh)
                    texts["en"].append(en)
                case _:
                    raise UserError(
                        t"{Parameter('data')} must contain only paths or only (zh, en) pairs of strings; "
                        t"received {pair!r:.60} at index {index}."
                    )
        if (detect_majority_language(texts["zh"]), detect_majority_language(texts["en"])) == ("en", "zh"):
            raise UserError(t"The pairs in {Parameter('data')} are in (en, zh) order. Pass them as (zh, en).")
        return cls._from_texts("`data`", texts, encoding)

    @classmethod
    def from_runs(cls, models: Sequence[ModelDirectory], encoding: str | None) -> Self:
        """Use the test split of the first of `models` that has one. Raises UserError if none can be found."""
        corpora = [(model, corpus) for model in models if (corpus := find_training_corpus(model))]
        for model, corpus in corpora:
            if corpus.test:
                logger.info(f"Scoring on the {len(corpus.test):,} test pairs of the run that made {model.path}.")
                return cls._from_records(f"the test set of {model.path}", corpus.test, encoding)
        if corpora:
            raise UserError(
                t"The run that made {corpora[0][0].path} had no test pairs. Specify them with {Parameter('data')}."
            )
        raise UserError(
            t"The test pairs of {models[0].path} cannot be found: the corpus that its config.yaml names has moved or "
            t"changed.\nRun this in the training's working directory, or specify test pairs with {Parameter('data')}."
        )

    @classmethod
    def from_references(cls, path: Path, target_language: Language | None, encoding: str | None) -> Self:
        """Read references without sources. Their language is detected if `target_language` is None."""
        lines = _read_text_lines(path, encoding)
        while lines and not lines[-1].strip():
            lines.pop()
        return cls._from_texts(str(path), {target_language or detect_majority_language(lines) or "en": lines}, encoding)

    @classmethod
    def _from_records(cls, name: str, pairs: Sequence[Pair], encoding: str | None) -> Self:
        return cls._from_texts(name, {"zh": [pair.zh for pair in pairs], "en": [pair.en for pair in pairs]}, encoding)

    @classmethod
    def _from_texts(cls, name: str, texts: dict[Language, list[str]], encoding: str | None) -> Self:
        keep_mask = [is_scorable(*row) for row in zip(*texts.values(), strict=True)]
        if not any(keep_mask):
            raise UserError(f"{name} holds no {'sentence pairs' if len(texts) > 1 else 'sentences'}.")
        report_unscorable(name, len(keep_mask), sum(keep_mask))
        filtered_texts = {language: list(compress(lines, keep_mask)) for language, lines in texts.items()}
        return cls(name, keep_mask, filtered_texts, encoding)

    def get_sources(self, target_language: Language) -> list[str]:
        """Return the source sentences, or an empty list if only references are known."""
        return self.texts.get(get_opposite_language(target_language), [])

    def load_aligned_lines(self, source: Path | list[str]) -> list[str]:
        """Return one line per sentence of `texts`.

        Args:
            source: A text file or its lines. Those of the excluded sentences are all present or all absent.

        Raises:
            UserError: If the line count matches neither.
        """
        lines = _read_text_lines(source, self.encoding) if isinstance(source, Path) else source
        name, input_count = source if isinstance(source, Path) else "The list of translations", len(self.keep_mask)
        if len(lines) >= input_count and not "".join(lines[input_count:]).strip():
            return list(compress(lines, self.keep_mask))
        if len(lines) == sum(self.keep_mask):
            return lines
        if len(lines) == 1 and "\r" in lines[0]:
            raise UserError(f"{name} ends its lines with CR alone. Save it with LF or CRLF line endings.")
        raise UserError(
            f"{name} has {len(lines):,} lines but {self.name} has {input_count:,} sentences. "
            "It needs one line per sentence, in the same order."
        )

    def load_references(self, target_language: Language, additional_paths: Sequence[Path]) -> list[list[str]]:
        """Return shape (reference sets, sentences). A blank line in an additional file defaults to the first set's."""
        references = [self.texts[target_language]]
        for path in additional_paths:
            lines = self.load_aligned_lines(path)
            warn_of_language_mismatch(lines, target_language, f"The references in {path}")
            references.append(
                [line if line.strip() else default for line, default in zip(lines, references[0], strict=True)]
            )
        return references


def detect_majority_language(lines: Sequence[str]) -> Language | None:
    """Return the most frequent language in a sample of `lines`, or None if no line has words."""
    languages = [language for line in lines[:_DETECTION_SAMPLE_SIZE] if (language := detect_language(line))]
    return max(languages, key=languages.count, default=None)


def warn_of_language_mismatch(lines: Sequence[str], expected_language: Language, description: str) -> None:
    """Warn if `lines` are in the other language. It is no error, since copying the source is a common baseline."""
    if detect_majority_language(lines) == get_opposite_language(expected_language):
        actual, expected = LANGUAGE_NAMES[get_opposite_language(expected_language)], LANGUAGE_NAMES[expected_language]
        logger.warning(
            Message(t"{description} look {actual}, but are scored as {expected}. Check the file and {Parameter('to')}.")
        )


def _read_text_lines(path: Path, encoding: str | None) -> list[str]:
    with path.open("rb") as stream:
        return [strip_line_ending(line) for line in read_lines(stream, str(path), encoding or "utf-8")]
