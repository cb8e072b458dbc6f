"""Markdown blocks. The parser only identifies translatable text; the output is sliced from the source text."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from keras_nmt.errors import Parameter
from keras_nmt.translation.documents import html
from keras_nmt.translation.documents.fragments import DocumentPart, ParsedFile, Passage, SourceText, make_syntax_error
from keras_nmt.translation.documents.markdown_inline import MAX_NESTING, PARSER, parse_inline_passage

_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\r?\n(?![ \t]*\r?\n).*?^(?:\1|\.\.\.)[ \t\r]*$", re.M | re.S)
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|\Z)")


@dataclass
class _Block(SourceText):
    """A block's text as the parser returns it, without the `>` prefixes and indentation of its lines."""

    file_text: str
    line_starts: list[int]  # offsets in `text`
    file_line_starts: list[int]  # the corresponding offsets in `file_text`

    def get_file_offset(self, position: int) -> int:
        line_index = bisect_right(self.line_starts, position) - 1
        return self.file_line_starts[line_index] + position - self.line_starts[line_index]

    def get_raw_text(self, start: int, end: int) -> str:
        return self.file_text[self.get_file_offset(start) : self.get_file_offset(end)]


def parse_file(text: str, path: Path) -> ParsedFile:
    """Parse a Markdown file into one passage per block. Raises `UserError` for NUL or excessive nesting."""
    if "\0" in text:  # the parser would replace it, so its text would not match the file's
        raise make_syntax_error(
            path, text, text.index("\0"), t"a NUL character. Check the file's {Parameter('encoding')}."
        )
    front_matter = _FRONT_MATTER.match(text)
    body_start = front_matter.end() if front_matter else 0
    line_spans = [line.span() for line in _LINE.finditer(text, body_start)]
    references: dict[str, object] = {}
    tokens = PARSER.parse(text[body_start:], references)

    parts: list[DocumentPart] = []
    position = 0
    element_stack = html.ElementStack()
    for token in tokens:
        if token.map and token.level >= MAX_NESTING - 1:  # the parser would skip deeper blocks
            message = f"lists or quotes are nested about {MAX_NESTING} levels deep. Flatten them."
            raise make_syntax_error(path, text, line_spans[token.map[0]][0], message)
        is_html = token.type == "html_block"
        is_translatable = token.type == "inline" and not element_stack.is_verbatim
        if not (token.map and token.content.strip() and (is_html or is_translatable)):
            continue

        spans = [(max(start, position), end) for start, end in line_spans[token.map[0] : token.map[1]]]
        block = _locate_block(token.content, text, spans, is_cell=token.tag == "td")
        preceding_text = text[position : block.get_file_offset(0)]
        if is_html:
            passage = Passage(
                html.merge_verbatim(element_stack.parse_fragments(block, 0, len(block.text))), html.serialize_fragments
            )
        else:
            passage = parse_inline_passage(
                block, references, starts_line=not preceding_text.rstrip(" ").endswith(("#", "|"))
            )
        parts += [preceding_text, passage]
        position = block.get_file_offset(len(block.text))
    return ParsedFile([*parts, text[position:]])


def _locate_block(content: str, file_text: str, spans: list[tuple[int, int]], is_cell: bool) -> _Block:
    """Find the offset of each line of `content` within its span of `file_text`."""
    content = content.replace("|", "\\|") if is_cell else content.rstrip("\n")  # the parser unescapes pipes
    lines = [line.lstrip(" \t") for line in content.split("\n")]
    find_line = file_text.index if is_cell else file_text.rindex  # a block ends its line, but cells share one
    file_line_starts = [
        find_line(line, start, end) if line else start + len(file_text[start:end].rstrip("\r\n"))
        for line, (start, end) in zip(lines, spans, strict=False)
    ]
    line_starts = list(accumulate((len(line) + 1 for line in lines[:-1]), initial=0))
    return _Block("\n".join(lines), file_text, line_starts, file_line_starts)
