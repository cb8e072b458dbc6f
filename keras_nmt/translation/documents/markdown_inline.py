"""Inline Markdown: parsing emphasis, links and code into fragments, and serializing translated fragments."""

import re
import unicodedata
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.parser_inline import RuleFuncInlineType
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.footnote import footnote_plugin

from keras_nmt.translation.documents.fragments import (
    ENTITY,
    LINE_WRAP,
    TEMPLATE_TAG,
    TEMPLATE_VALUE,
    Fragment,
    FragmentKind,
    Passage,
    SourceText,
    scan_fragments,
)
from keras_nmt.translation.documents.html import ElementStack, merge_verbatim
from keras_nmt.translation.documents.markdown_rules import parse_blockquote, parse_math_block, parse_table

MAX_NESTING = 50

_URL = r"(?:https?://|www\.)[!-;=?-~]*[A-Za-z0-9/=#_-]"
_MARKUP = re.compile(
    r"(?P<fixed>(?:(?<! ) {2,}|\\)\n"  # a hard line break
    r"|\A\[(?:[ xX]\] |![A-Za-z]+\]\n?|TOC\])"  # a task checkbox, an alert, a table of contents
    rf"|(?:^|\n)(?::::|!!!).*\n?|\{{[#:.][^{{}}]*\}}|{TEMPLATE_TAG})"  # a directive, attributes
    rf"|(?P<atom>{_URL}|{TEMPLATE_VALUE}|\\\$"
    r"|\[\^[^\[\]\s]+\]|\[\[[^\[\]]+\]\]|(?<![\w:]):[a-z][a-z0-9_+-]*:)"  # a footnote, a wiki link, an emoji
    rf"|(?P<escaped>\\[!-/:-@\[-`{{-~])|(?P<entity>{ENTITY})|{LINE_WRAP}"
)
_SPECIAL_CHARACTERS = re.compile(r"[\\`*\[\]<|~]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|(?<!\S)#(?=#*$)|\$(?!\d)")
_BLOCK_MARKER = re.compile(r"^(?:\d+(?=[.)](?:\s|$))|(?=[#>+=-]))")


def _wrap_rule_to_record_end(rule: RuleFuncInlineType) -> RuleFuncInlineType:
    """markdown-it gives inline tokens no positions, so store each match's end offset in `token.meta`."""

    def run_rule(state: StateInline, silent: bool) -> bool:
        token_count = len(state.tokens)
        matched = rule(state, silent)
        if len(state.tokens) > token_count:
            state.tokens[-1].meta["end"] = state.pos
        return matched

    return run_rule


def _create_parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"maxNesting": MAX_NESTING}).enable(["table", "strikethrough"])
    parser.block.ruler.at("table", parse_table, {"alt": ["paragraph", "reference"]})
    parser.block.ruler.at("blockquote", parse_blockquote, {"alt": ["paragraph", "reference", "blockquote", "list"]})
    parser.use(footnote_plugin, inline=False, move_to_end=False)
    parser.disable("footnote_ref")  # it can take quadratic time, and _MARKUP finds the same
    parser.use(dollarmath_plugin, allow_space=False, allow_digits=False)
    parser.block.ruler.at("math_block", parse_math_block)
    # Without these rules a text token is the same as its source, and blocks are parsed apart from their text.
    parser.disable(["newline", "entity", "inline", "text_join"])
    rules = parser.inline.ruler
    for name, rule in zip(rules.get_active_rules(), rules.getRules(""), strict=True):
        if name not in ("text", "emphasis", "strikethrough"):
            rules.at(name, _wrap_rule_to_record_end(rule))
    return parser


PARSER = _create_parser()


def parse_inline_passage(source: SourceText, references: dict[str, Any], starts_line: bool) -> Passage:
    """Parse the inline content of one block.

    Args:
        source: The block's text.
        references: The parser's environment, with the file's link reference definitions.
        starts_line: Whether the text starts a line, where a translation could be parsed as a block marker.
    """
    tokens = PARSER.inline.parse(source.text, PARSER, references, [])
    fragments = merge_verbatim(_parse_fragments(source, tokens, 0))
    return Passage(fragments, partial(_serialize_fragments, starts_line=starts_line))


def _iterate_token_spans(tokens: list[Token], offset: int) -> Iterator[tuple[Token, int, int]]:
    """Yield each token with its start and end, for tokens parsed from the text at `offset`."""
    start = offset
    token_iterator = iter(tokens)
    for token in token_iterator:
        if token.markup == "autolink":
            _, token = next(token_iterator), next(token_iterator)  # the URL text, then link_close
        length = len("[" if token.type == "link_open" else token.content or token.markup)
        end = offset + token.meta["end"] if "end" in token.meta else start + length
        yield token, start, end
        start = end


def _parse_fragments(source: SourceText, tokens: list[Token], offset: int) -> Iterator[tuple[Fragment, bool]]:
    """Yield each fragment, and whether it is in a verbatim HTML element."""
    element_stack = ElementStack()
    text_start = label_start = end = offset
    for token, start, end in _iterate_token_spans(tokens, offset):
        if token.type in ("text", "text_special", "hardbreak"):
            continue
        yield from (
            (fragment, element_stack.is_verbatim) for fragment in scan_fragments(source, _MARKUP, text_start, start)
        )
        text_start = end
        if token.type == "html_inline":
            yield from element_stack.parse_fragments(source, start, end)
            continue

        fragment = Fragment(FragmentKind.ATOM, source.get_raw_text(start, end))
        if token.type == "image" and not element_stack.is_verbatim:
            alt_fragments = merge_verbatim(_parse_fragments(source, token.children or [], start + 2))
            link_end = _make_link_end(source, start + 2, start + 2 + len(token.content), end)
            fragment.parts = [
                Passage(
                    [Fragment(FragmentKind.OPEN, "![", name="link"), *alt_fragments, link_end], _serialize_fragments
                )
            ]
        elif token.type == "link_open":
            fragment.kind, fragment.name, label_start = FragmentKind.OPEN, "link", end
        elif token.type == "link_close" and token.markup != "autolink":
            fragment = _make_link_end(source, label_start, start, end)
        elif token.tag in ("em", "strong", "s"):
            fragment.kind, fragment.name = FragmentKind.OPEN if token.nesting > 0 else FragmentKind.CLOSE, "emphasis"
        yield fragment, element_stack.is_verbatim
    yield from ((fragment, element_stack.is_verbatim) for fragment in scan_fragments(source, _MARKUP, text_start, end))


def _make_link_end(source: SourceText, label_start: int, start: int, end: int) -> Fragment:
    """The text of `[label]` is also its reference key, so a translated link must end in `][label]`."""
    raw_text = source.get_raw_text(start, end)
    label = source.text[label_start:start].replace("\n", " ")
    return Fragment(FragmentKind.CLOSE, raw_text, f"][{label}]" if raw_text in ("]", "][]") else raw_text, "link")


def _serialize_fragments(fragments: list[Fragment], starts_line: bool = False) -> str:
    is_translated = any(fragment.kind is FragmentKind.TRANSLATION or fragment.parts for fragment in fragments)
    if not is_translated:
        return "".join(fragment.source for fragment in fragments)

    chunks: list[tuple[FragmentKind | None, str]] = []  # a run of emphasis delimiters with its kind, or other text
    for emphasis_kind, group in groupby(
        fragments, lambda fragment: fragment.kind if fragment.name == "emphasis" else None
    ):
        if emphasis_kind:
            chunks.append((emphasis_kind, "".join(fragment.source for fragment in group)))
            starts_line = False
            continue
        for fragment in group:
            text = fragment.text if fragment.name == "link" and fragment.kind is FragmentKind.CLOSE else fragment.source
            if fragment.kind is FragmentKind.TRANSLATION:
                text = _SPECIAL_CHARACTERS.sub(r"\\\g<0>", fragment.text)
                text = _BLOCK_MARKER.sub(r"\g<0>\\", text) if starts_line else text
            starts_line = "\n" in text if fragment.kind is FragmentKind.FIXED else starts_line and fragment.is_blank
            chunks.append((None, text))

    return "".join(_separate_chunks(chunks))


def _separate_chunks(chunks: list[tuple[FragmentKind | None, str]]) -> Iterator[str]:
    """Yield each chunk, with a space or backslash added where an adjacent chunk would change how it is parsed."""
    padded_chunks = [(None, " "), *chunks, (None, " ")]
    open_delimiter_count = 0
    for (_, previous_text), (emphasis_kind, text), (next_emphasis_kind, next_text) in zip(
        padded_chunks, chunks, padded_chunks[2:], strict=False
    ):
        could_close = open_delimiter_count > 0 and not previous_text[-1].isspace()  # could close an enclosing emphasis
        if emphasis_kind:
            open_delimiter_count += len(text) if emphasis_kind is FragmentKind.OPEN else -len(text)
        if emphasis_kind is FragmentKind.OPEN and (could_close or _needs_space(text, next_text[0], previous_text[-1])):
            text = " " + text
        elif emphasis_kind is FragmentKind.CLOSE and (
            next_emphasis_kind or _needs_space(text, previous_text[-1], next_text[0])
        ):
            text += " "
        elif text.endswith("!") and next_text.startswith("["):  # would turn the link into an image
            text = text[:-1] + "\\!"
        elif _would_merge(text, next_text):
            text += " "
        yield text


def _needs_space(delimiters: str, inner_character: str, outer_character: str) -> bool:
    """Next to a letter, `_` is not a delimiter, nor is `*` with punctuation inside, as in `**注意：**请`."""
    is_letter = not (outer_character.isspace() or unicodedata.category(outer_character)[0] in "PS")
    return is_letter and (len(set(delimiters)) > 1 or "_" in delimiters or not inner_character.isalnum())


def _would_merge(left: str, right: str) -> bool:
    """Whether adjacent chunks would be parsed as one: two code spans, a footnote and `(`, a URL and a word."""
    if re.fullmatch(_URL, left):
        return right[0].isalnum() or not right[0].isascii()
    return left[-1] + right[0] in ("``", "$$") or (left.startswith("[^") and right[0] in "(:")
