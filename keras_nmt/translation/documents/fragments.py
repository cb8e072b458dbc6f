"""The representation that every format is parsed into: fragments of text and of markup."""

import html
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from string.templatelib import Template

from keras_nmt.errors import UserError


class FragmentKind(Enum):
    TEXT = auto()  # unchanged source text
    TRANSLATION = auto()  # translated text, not yet escaped
    OPEN = auto()
    CLOSE = auto()
    ATOM = auto()  # indivisible, and reordered like a word: a code span, an image
    FIXED = auto()  # keeps its position, and is a segment boundary


@dataclass(eq=False, slots=True)
class Fragment:
    """A span of text or markup. Fragments compare and hash by identity."""

    kind: FragmentKind
    source: str
    text: str = ""  # the rendered text, with escapes decoded
    name: str = ""  # pairs an OPEN with its CLOSE; atoms that share a name must keep their order
    parts: list[DocumentPart] | None = None  # replaces `source` if the markup contains translatable text, such as alt

    @property
    def is_text(self) -> bool:
        return self.kind in (FragmentKind.TEXT, FragmentKind.TRANSLATION)

    @property
    def is_blank(self) -> bool:
        return self.is_text and not self.text.strip()


@dataclass(eq=False)
class Passage:
    """A sequence of fragments, with the function that serializes it in the file's format."""

    fragments: list[Fragment]
    serialize: Callable[[list[Fragment]], str]


class LanguageAttribute:
    """An attribute value that names the document's language. It is written as the target language's code."""


DocumentPart = str | Passage | LanguageAttribute


@dataclass
class ParsedFile:
    parts: list[DocumentPart]
    declared_target_language: str | None = None  # the code in a PO file's Language header
    translated_sources: list[str] = field(default_factory=list)  # source texts that have a translation already


@dataclass
class SourceText:
    """Text to split into fragments."""

    text: str

    def get_raw_text(self, start: int, end: int) -> str:
        """Return `text[start:end]` as it is written in the file."""
        return self.text[start:end]


# Patterns for `scan_fragments`. The look-behind keeps a long run of spaces from taking quadratic time.
LINE_WRAP = r"(?P<wrap>(?<![ \t])[ \t]*[\r\n][ \t\r\n]*)"
ENTITY = r"&#?[A-Za-z0-9]{1,32};?"
TEMPLATE_VALUE = r"\{\{[^{}]*\}\}"
TEMPLATE_TAG = r"\{%[^{}]*%\}"


def scan_fragments(
    source: SourceText, pattern: re.Pattern[str], start: int = 0, end: int | None = None
) -> Iterator[Fragment]:
    """Split `source.text[start:end]` at the matches of `pattern`, whose group names select the fragment kind."""
    end = len(source.text) if end is None else end
    for match in pattern.finditer(source.text, start, end):
        yield from make_text_fragments(source.text[start : match.start()])
        yield _make_fragment(match, source.get_raw_text(*match.span()))
        start = match.end()
    yield from make_text_fragments(source.text[start:end])


def _make_fragment(match: re.Match[str], raw_text: str) -> Fragment:
    match match.lastgroup:
        case "wrap":
            return Fragment(FragmentKind.TEXT, raw_text, "\n")
        case "escaped":
            return Fragment(FragmentKind.TEXT, raw_text, match[0][1:])
        case "entity":
            text = html.unescape(match[0])
            # The model needs whole words, as in caf&eacute; and it&rsquo;s. Symbols stay entities.
            if text == match[0] or text.isalpha() or text in set("&'\"‘’“”"):
                return Fragment(FragmentKind.TEXT, raw_text, text)
        case "tag":
            name = match[0].strip("</>").split()[0].lower()
            return Fragment(FragmentKind.CLOSE if match[0].startswith("</") else FragmentKind.OPEN, raw_text, name=name)
        case "ordered":
            return Fragment(FragmentKind.ATOM, raw_text, name="ordered")
        case "fixed":
            return Fragment(FragmentKind.FIXED, raw_text)
    return Fragment(FragmentKind.ATOM, raw_text)


def make_text_fragments(text: str, kind: FragmentKind = FragmentKind.TEXT) -> list[Fragment]:
    """Split `text` into leading whitespace, content and trailing whitespace, so that spaces can be moved."""
    return [Fragment(kind, part, part) for part in text.partition(text.strip() or text or " ") if part]


def make_serializer(escape: Callable[[str], str]) -> Callable[[list[Fragment]], str]:
    """Return a `Passage.serialize` function that escapes translations and copies all other fragments."""
    return lambda fragments: "".join(
        escape(fragment.text) if fragment.kind is FragmentKind.TRANSLATION else fragment.source
        for fragment in fragments
    )


def make_syntax_error(path: Path, text: str, position: int, message: str | Template) -> UserError:
    """Return an error that prefixes `message` with `path` and the line number of `position` in `text`."""
    line_number = text.count("\n", 0, position) + 1
    return UserError(t"{path}, line {line_number}: {message}")
