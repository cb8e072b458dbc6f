"""SubRip subtitles. Subtitle libraries renumber cues and rewrite tags, so cues are edited in place."""

import re
from pathlib import Path

from keras_nmt.translation.documents.fragments import (
    LINE_WRAP,
    DocumentPart,
    ParsedFile,
    Passage,
    SourceText,
    make_serializer,
    make_syntax_error,
    scan_fragments,
)

_TIMESTAMP = r"\d+:\d\d?:\d\d?(?:[,.:]\d+)?"
_NUMBER_LINE = r"[ \t]*\d+[ \t]*\r?\n"
_CUE_HEADER = re.compile(rf"^(?:{_NUMBER_LINE})?[ \t]*{_TIMESTAMP}[ \t]*-->[ \t]*{_TIMESTAMP}.*\n?", re.MULTILINE)
_MALFORMED_HEADER = re.compile(
    rf"^[ \t\r]*\n{_NUMBER_LINE}(?=[ \t]*\S)|^(?=[ \t]*(?:{_TIMESTAMP}[ \t]*[-–—→>]+[ \t]*\d+:|\d+:\d.*-->))",
    re.MULTILINE,
)
_TAG = r"</?(?:[bius]|font|span|ruby|rt)(?:\s[^<>]*)?>"
_STYLE_OVERRIDE = r"\{(?:\\|[a-z]:|/?[biu](?=\}))[^{}]*\}"
_DASH = r"[-–—－][ \t]*"
# A dash starts a new speaker's line, which is never joined to the line before. Tags may come before it.
_SPEAKER_CHANGE = (
    rf"(?:^|\r?\n[ \t]*){_DASH}|\r?\n(?=(?:{_TAG}|{_STYLE_OVERRIDE})+{_DASH})"
    rf"|(?<=[>}}])(?<!</[bius]>)(?<!</font>){_DASH}"
)
_SEGMENT_BREAK = r"\r?\n[ \t\r]*\n|<br ?/?>|(?-i:\\N)|[♪♫]"
_MARKUP = re.compile(
    rf"(?P<fixed>{_SPEAKER_CHANGE}|{_SEGMENT_BREAK}|{_STYLE_OVERRIDE})|(?P<tag>{_TAG})|{LINE_WRAP}", re.I | re.M
)
_SYNTAX_HINT = "Start each cue with its number and a line such as 00:00:01,000 --> 00:00:02,500."


def parse_file(text: str, path: Path) -> ParsedFile:
    """Parse subtitles into one passage per cue. Raises `UserError` for text outside a cue or a bad timing line."""
    headers = list(_CUE_HEADER.finditer(text))
    starts = [*(header.start() for header in headers), len(text)]
    preamble = text[: starts[0]]
    if preamble.strip():
        raise make_syntax_error(
            path, text, len(preamble) - len(preamble.lstrip()), f"text outside any cue. {_SYNTAX_HINT}"
        )
    parts: list[DocumentPart] = [preamble]
    for header, end in zip(headers, starts[1:], strict=True):
        if malformed_header := _MALFORMED_HEADER.search(text, header.end(), end):
            raise make_syntax_error(
                path, text, malformed_header.end(), f"the cue's timing is missing or unreadable. {_SYNTAX_HINT}"
            )
        parts += [
            header[0],
            Passage(list(scan_fragments(SourceText(text[header.end() : end]), _MARKUP)), make_serializer(_escape_text)),
        ]
    return ParsedFile(parts)


def _escape_text(text: str) -> str:
    """SubRip has no escapes, so characters that a player would parse as markup are replaced by homoglyphs."""
    text = re.sub(r"<(/?[A-Za-z][^<>]*)>", r"‹\1›", text)
    return re.sub(r"<(?=/?[A-Za-z])", "‹", text).replace("-->", "→").replace("{\\", "{＼")
