"""Masking the spans that bypass the model, such as URLs, and restoring them in the translation.

A `Span` locates such text. `MaskedText` replaces each span with `MASK` and stores it as a `ProtectedSpan`. The model
reads the masks as numbered `PLACEHOLDERS`, and copies them to its output.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from keras_nmt.text.languages import HAN, LATIN, Language

# Unicode noncharacters, which are reserved for internal use and do not occur in real text.
PLACEHOLDERS = "".join(map(chr, range(0xFDD0, 0xFDD6)))
MASK = PLACEHOLDERS[0]  # replaces every span until the placeholders are numbered

_UNSPACED_BOUNDARY = re.compile(
    rf"(?<=[{LATIN}\d{PLACEHOLDERS}])(?=[{PLACEHOLDERS}])|(?<=[{PLACEHOLDERS}])(?=[{LATIN}\d])"
)
_CHINESE_CHARACTER = re.compile(f"[{HAN}，。？！：；、]")
_PRIVATE_USE_RUN = re.compile("[\ue000-\uf8ff]+")


class Span(NamedTuple):
    """The slice `text[start:end]` of a source text, which must appear in the translation as `output`."""

    start: int
    end: int
    output: str


class ProtectedSpan(NamedTuple):
    """The text that replaces one placeholder in the translation.

    Attributes:
        text: The replacement.
        is_opening: Whether it is an opening bracket or tag, which takes no space after it.
        is_closing: Whether it is a closing bracket or tag, which takes no space before it.
        is_translated: Whether it is a glossary term or a converted amount, rather than a copy of the source.
    """

    text: str
    is_opening: bool = False
    is_closing: bool = False
    is_translated: bool = False

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Infer `is_opening` and `is_closing` for a single bracket or a markup tag."""
        if not text or (len(text) > 1 and not (text.startswith("<") and text.endswith(">"))):
            return cls(text)
        category = unicodedata.category(text[0])
        is_closing = category == "Pe" or text.startswith("</")
        return cls(text, is_opening=category == "Ps" or (len(text) > 1 and not is_closing), is_closing=is_closing)


class MaskedText(NamedTuple):
    """A text in which the i-th `MASK` represents the i-th protected span."""

    text: str
    protected_spans: tuple[ProtectedSpan, ...] = ()

    @classmethod
    def from_spans(cls, text: str, spans: Iterable[Span]) -> Self:
        """Mask `spans`, which must be sorted and disjoint, in the raw `text`.

        Documents encode inline tags as private-use characters, which alternate between opening and closing.
        """
        pieces, protected_spans, offset, tag_count = [], [], 0, 0
        for span in spans:
            pieces.append(text[offset : span.start])
            offset = span.end
            if _PRIVATE_USE_RUN.fullmatch(span.output):
                tag_count += 1
                is_opening = tag_count % 2 == 1
                protected_spans.append(ProtectedSpan(span.output, is_opening, is_closing=not is_opening))
            else:
                is_translated = span.output != text[span.start : span.end]
                protected_spans.append(ProtectedSpan.from_text(span.output)._replace(is_translated=is_translated))
        if tag_count % 2:  # an unpaired tag makes the alternation unreliable
            protected_spans = [
                ProtectedSpan(span.text) if _PRIVATE_USE_RUN.fullmatch(span.text) else span for span in protected_spans
            ]
        return cls(MASK.join([*pieces, text[offset:]]), tuple(protected_spans))

    def mask_spans(self, spans: Iterable[Span], target_language: Language) -> Self:
        """Mask further spans.

        Args:
            spans: Sorted, disjoint spans of `self.text`. The `output` of a span may contain the masks that it covers.
            target_language: Determines the spacing between protected spans that are merged.

        Returns:
            A copy with one `MASK` for each of `spans`.
        """
        existing_spans = iter(self.protected_spans)
        pieces, protected_spans, offset = [], [], 0
        for span in spans:
            pieces.append(self.text[offset : span.start])
            protected_spans += [next(existing_spans) for _ in range(pieces[-1].count(MASK))]
            prefix, *suffixes = span.output.split(MASK)
            parts = [ProtectedSpan.from_text(prefix)]
            for suffix in suffixes:
                parts += [next(existing_spans), ProtectedSpan.from_text(suffix)]
            protected_spans.append(_concatenate_spans([part for part in parts if part.text], target_language))
            offset = span.end
        return type(self)(MASK.join([*pieces, self.text[offset:]]), (*protected_spans, *existing_spans))

    def split_into(self, pieces: Iterable[str]) -> list[Self]:
        """Distribute the protected spans over `pieces`, which are consecutive substrings of `self.text`."""
        spans = iter(self.protected_spans)
        return [type(self)(piece, tuple(next(spans) for _ in range(piece.count(MASK)))) for piece in pieces]

    def number_placeholders(self) -> str:
        """Return the model's input: the text with the i-th mask replaced by `PLACEHOLDERS[i]`."""
        prefix, *suffixes = self.text.split(MASK)
        return prefix + "".join(placeholder + text for placeholder, text in zip(PLACEHOLDERS, suffixes, strict=False))

    def unmask_text(self) -> str:
        """Return the text with each mask replaced by its protected span."""
        prefix, *suffixes = self.text.split(MASK)
        return prefix + "".join(span.text + text for span, text in zip(self.protected_spans, suffixes, strict=True))

    def fill_placeholders(self, translation: str) -> str:
        """Replace the numbered placeholders in `translation` with the protected spans."""
        replacements = {}
        for placeholder, span in zip(PLACEHOLDERS, self.protected_spans, strict=False):
            replacements[ord(placeholder)] = span.text
            if span.is_opening:
                translation = translation.replace(f"{placeholder} ", placeholder)
            if span.is_closing:
                translation = translation.replace(f" {placeholder}", placeholder)
        return translation.translate(replacements)


def merge_overlaps(spans: Iterable[Span], text: str) -> list[Span]:
    """Sort `spans` and make them disjoint.

    Args:
        spans: Spans of `text`. A span nested in another is dropped; of two with equal bounds, the first is used.
        text: Supplies the output of partially overlapping spans, which are merged into one verbatim span.

    Returns:
        Disjoint spans, in ascending order of `start`.
    """
    merged_spans: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if not merged_spans or span.start >= merged_spans[-1].end:
            merged_spans.append(span)
        elif span.end > merged_spans[-1].end:
            merged_spans[-1] = Span(merged_spans[-1].start, span.end, "")
    # Slicing once, after the loop, keeps the time linear for a long chain of overlaps.
    return [span if span.output else span._replace(output=text[span.start : span.end]) for span in merged_spans]


def space_placeholders(text: str) -> str:
    """Insert a space between each placeholder and an adjacent letter, digit or placeholder."""
    return _UNSPACED_BOUNDARY.sub(" ", text)


def _concatenate_spans(spans: Sequence[ProtectedSpan], language: Language) -> ProtectedSpan:
    """Merge adjacent spans. English terms are separated by a space, and Chinese terms are not."""
    texts = [span.text for span in spans]
    for index in range(1, len(spans)):
        left, right = spans[index - 1].text[-1], spans[index].text[0]
        if language == "en" and left.isalnum() and right.isalnum():
            texts[index] = " " + texts[index]
        elif texts[index] == " " and index + 1 < len(spans) and _CHINESE_CHARACTER.match(left):
            texts[index] = "" if _CHINESE_CHARACTER.match(texts[index + 1]) else " "
    return ProtectedSpan("".join(texts), is_opening=spans[-1].is_opening, is_closing=spans[0].is_closing)
