"""HTML. The parser only locates the tags; the output is sliced from the source text."""

import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from html.parser import HTMLParser
from itertools import groupby, pairwise
from pathlib import Path

from keras_nmt.translation.documents.fragments import (
    ENTITY,
    LINE_WRAP,
    TEMPLATE_TAG,
    TEMPLATE_VALUE,
    DocumentPart,
    Fragment,
    FragmentKind,
    LanguageAttribute,
    ParsedFile,
    Passage,
    SourceText,
    make_serializer,
    make_syntax_error,
    scan_fragments,
)

_INLINE_TAGS = re.compile(
    "a|abbr|acronym|b|bdi|bdo|big|cite|code|data|del|dfn|em|font|i|img|ins|kbd|mark|math|nobr|q|s|samp|small"
    "|span|strike|strong|sub|sup|svg|time|tt|u|var|wbr"
)
_VOID_TAGS = re.compile("area|base|br|col|embed|hr|img|input|link|meta|param|source|track|wbr")
_VERBATIM_TAGS = re.compile("code|kbd|math|pre|samp|script|style|svg|textarea|tt|var|xmp")
# The start tags that end an element whose end tag is optional.
_IMPLICIT_CLOSERS = {
    "p": re.compile("p|div|h[1-6]|[oud]l|li|d[dt]|t[rdh]|table|pre|blockquote|section|form|hr"),
    "li": re.compile("li"),
    "tr": re.compile("tr"),
    "option": re.compile("option|optgroup"),
    **dict.fromkeys(("dd", "dt"), re.compile("d[dt]")),
    **dict.fromkeys(("td", "th"), re.compile("t[rdh]")),
}
_TRANSLATABLE_ATTRIBUTES = re.compile("alt|title|placeholder|label|aria-(label|description|placeholder)")
_TRANSLATABLE_META_NAMES = re.compile("(og:|twitter:)?(description|title)|keywords")
_ATTRIBUTE = re.compile(r"""([^\s/>=]++)(?:\s*=\s*("[^"]*"|'[^']*'|[^\s>]+))?""")
_CHARSET = re.compile(r"""(\b(?:charset|encoding)\s*=\s*["']?)(?!utf-8)[\w-]+""", re.IGNORECASE)
_MARKUP = re.compile(f"(?P<entity>{ENTITY})|(?P<atom>{TEMPLATE_VALUE})|(?P<fixed>{TEMPLATE_TAG})|{LINE_WRAP}")

serialize_fragments = make_serializer(partial(html.escape, quote=False))


def parse_file(text: str, path: Path) -> ParsedFile:
    """Parse an HTML file into one passage. Raises `UserError` for an unclosed tag or comment."""
    last_token = _tokenize_html(text)[-1]
    if text.startswith("<", last_token.start):
        message = "this tag or comment is never closed. Close it, or write a literal < as &lt;."
        raise make_syntax_error(path, text, last_token.start, message)
    return ParsedFile(
        [Passage(merge_verbatim(ElementStack().parse_fragments(SourceText(text), 0, len(text))), serialize_fragments)]
    )


@dataclass
class _Token:
    start: int
    kind: FragmentKind
    name: str = ""
    attributes: dict[str, str] = field(default_factory=dict)


class _Tokenizer(HTMLParser):
    def __init__(self, text: str) -> None:
        super().__init__()
        self.line_starts = [0, *(newline.end() for newline in re.finditer("\n", text))]
        self.tokens = [_Token(0, FragmentKind.FIXED)]  # the parser skips `</>` without a callback

    def _add_token(self, kind: FragmentKind, name: str = "", attrs: Iterable[tuple[str, str | None]] = ()) -> None:
        line, column = self.getpos()
        attributes = {key: (value or "").lower() for key, value in attrs}
        self.tokens.append(_Token(self.line_starts[line - 1] + column, kind, name, attributes))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._add_token(FragmentKind.ATOM if _VOID_TAGS.fullmatch(tag) else FragmentKind.OPEN, tag, attrs)

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._add_token(FragmentKind.ATOM, tag, attrs)

    def handle_endtag(self, tag: str) -> None:
        self._add_token(FragmentKind.CLOSE, tag)

    def handle_data(self, data: str) -> None:
        self._add_token(FragmentKind.TEXT)

    def handle_comment(self, data: str) -> None:
        self._add_token(FragmentKind.FIXED)

    def handle_decl(self, decl: str) -> None:
        self._add_token(FragmentKind.FIXED)

    handle_pi = handle_comment

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        """Read `<![…>` as a comment, as browsers do. The inherited method raises on most of them."""
        return self.parse_bogus_comment(i)


def _tokenize_html(text: str) -> list[_Token]:
    """Return the tokens of `text`. The last token starts at the unparsed remainder, if there is one."""
    text += "\n"  # otherwise the parser buffers a final word that may be an incomplete entity
    tokenizer = _Tokenizer(text)
    tokenizer.feed(text)  # close() is not called: it takes quadratic time over unclosed tags
    tokenizer._add_token(FragmentKind.FIXED)
    return tokenizer.tokens


class ElementStack:
    """Parses consecutive ranges of HTML, and tracks the open elements between them."""

    def __init__(self) -> None:
        self.open_elements: list[tuple[str, bool]] = []  # each name, and whether the content is verbatim
        self.open_counts: Counter[str] = Counter()

    @property
    def is_verbatim(self) -> bool:
        return bool(self.open_elements) and self.open_elements[-1][1]

    def parse_fragments(self, source: SourceText, start: int, end: int) -> Iterator[tuple[Fragment, bool]]:
        """Yield each fragment of `source.text[start:end]`, and whether it is in a verbatim (untranslated) element."""
        tokens = [*_tokenize_html(source.text[start:end]), _Token(end, FragmentKind.FIXED)]
        for token, next_token in pairwise(tokens):
            span = min(start + token.start, end), min(start + next_token.start, end)
            if token.kind is FragmentKind.TEXT and not self.is_verbatim:
                yield from ((fragment, False) for fragment in scan_fragments(source, _MARKUP, *span))
            elif span[0] < span[1]:
                yield self._make_markup_fragment(token, source.get_raw_text(*span))

    def _make_markup_fragment(self, token: _Token, source: str) -> tuple[Fragment, bool]:
        kind = token.kind if _INLINE_TAGS.fullmatch(token.name) else FragmentKind.FIXED
        fragment = Fragment(kind, source, name="" if kind is FragmentKind.ATOM else token.name)
        is_verbatim = self.is_verbatim
        if token.kind is FragmentKind.CLOSE and self.open_counts[token.name]:
            while self._pop_element() != token.name:
                pass
        elif token.kind in (FragmentKind.OPEN, FragmentKind.ATOM):
            is_verbatim = self._push_element(token)
            if not is_verbatim or token.name == "textarea":  # its content is data, but its placeholder is translatable
                fragment.parts = self._parse_start_tag(token, source)
        if (token.name == "meta" and token.attributes.keys() & {"charset", "http-equiv"}) or source[:5] == "<?xml":
            fragment.source, fragment.parts = _CHARSET.sub(r"\1utf-8", source), None
        return fragment, is_verbatim

    def _push_element(self, token: _Token) -> bool:
        while (
            self.open_elements
            and (closer_pattern := _IMPLICIT_CLOSERS.get(self.open_elements[-1][0]))
            and closer_pattern.fullmatch(token.name)
        ):
            self._pop_element()
        translate = token.attributes.get("translate")
        is_verbatim = translate not in ("yes", "") and (
            self.is_verbatim
            or translate == "no"
            or "notranslate" in token.attributes.get("class", "").split()
            or bool(_VERBATIM_TAGS.fullmatch(token.name))
        )
        if token.kind is FragmentKind.OPEN:
            self.open_elements.append((token.name, is_verbatim))
            self.open_counts[token.name] += 1
        return is_verbatim

    def _pop_element(self) -> str:
        name, _ = self.open_elements.pop()
        self.open_counts[name] -= 1
        return name

    def _parse_start_tag(self, token: _Token, source: str) -> list[DocumentPart]:
        parts: list[DocumentPart] = []
        position = 0
        for attribute in _ATTRIBUTE.finditer(source):
            name, value = attribute[1].lower(), attribute[2]
            is_language = token.name == "html" and name in ("lang", "xml:lang")
            if value and (is_language or _is_translatable(name, token)):
                value_part = LanguageAttribute() if is_language else _parse_attribute_value(value)
                parts += [source[position : attribute.start(2)], value_part]
                position = attribute.end()
        return [*parts, source[position:]] if parts else []


def _is_translatable(attribute: str, token: _Token) -> bool:
    if (token.name, attribute) == ("meta", "content"):
        return any(_TRANSLATABLE_META_NAMES.fullmatch(token.attributes.get(key, "")) for key in ("name", "property"))
    if (token.name, attribute) == ("input", "value"):
        return token.attributes.get("type") in ("button", "submit", "reset")
    return token.name != "link" and bool(_TRANSLATABLE_ATTRIBUTES.fullmatch(attribute))


def _parse_attribute_value(value: str) -> Passage:
    quote = value[0] if value[0] in "'\"" else ""

    def serialize_value(fragments: list[Fragment]) -> str:
        if all(fragment.kind is not FragmentKind.TRANSLATION for fragment in fragments):
            return value
        output_quote = quote or '"'
        return (
            output_quote
            + serialize_fragments(fragments).replace(output_quote, html.escape(output_quote))
            + output_quote
        )

    return Passage(
        list(scan_fragments(SourceText(value.removeprefix(quote).removesuffix(quote)), _MARKUP)), serialize_value
    )


def merge_verbatim(flagged_fragments: Iterable[tuple[Fragment, bool]]) -> list[Fragment]:
    """Merge each verbatim element into one fragment, so that `<code>` is reordered like a word."""
    merged_fragments: list[Fragment] = []
    for is_verbatim, group in groupby(flagged_fragments, lambda pair: pair[1]):
        fragments = [fragment for fragment, _ in group]
        if is_verbatim:
            first_fragment, last_fragment = fragments[0], fragments[-1]
            is_inline = first_fragment.kind is not FragmentKind.FIXED and first_fragment.name == last_fragment.name
            parts = [part for fragment in fragments for part in fragment.parts or [fragment.source]]
            fragments = [
                Fragment(FragmentKind.ATOM if is_inline else FragmentKind.FIXED, first_fragment.source, parts=parts)
            ]
        merged_fragments += fragments
    return merged_fragments
