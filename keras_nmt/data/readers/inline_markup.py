"""The text of TMX and XLIFF segments, without their inline elements."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from keras_nmt.data.readers.records import INVALID_CHARACTER
from keras_nmt.data.readers.xml_elements import Element, get_local_name
from keras_nmt.text.languages import HAN

NATIVE_CODE = {"bpt", "ept", "it", "ph", "ut"}  # these hold the markup of the original document
FORMAT_DIRECTIVE = re.compile(
    r"\{\{ *[\w.]+ *\}\}|\$?\{[\w.]*\}|%(?:\d+\$|\([\w.]+\))?[-+#0']*\d*(?:\.\d+)?[lhzj]*[sdiuf@]"
)

_STANDALONE = {"ph", "x"}
_FORMATTING_TAG = re.compile(r"</?(?:a|b|i|u|s|em|strong|span|font|sub|sup|wbr|cf)\b[^<>]*>|&shy;", re.I)
_BLOCK_TAG = re.compile(r"</?(?:br|hr|p|li|div|td|th|tr|h\d)\b", re.I)
_DELETED = {"x-sdl-deleted", "x-sdl-feedback-deleted"}
_BEFORE_SPACE = re.compile(rf"[^\W{HAN}]|[.,;:!?)\]%]")
_AFTER_SPACE = re.compile(rf"[^\W{HAN}]|[(\[]")


class _Placeholder(NamedTuple):
    """An element that separates words: a line break, an image or a variable."""

    variable: str = ""


def extract_texts(*segments: Element | None) -> list[str]:
    """The text of each side of one unit. A variable such as `{0}` is kept, since the sentence needs it."""
    sides = [
        [] if segment is None else [part for part in _iterate_parts(segment) if part != ""] for segment in segments
    ]
    # Some tools number every tag as {1}. Between two unspaced words, that is markup and no variable.
    keep_variables = not any(
        isinstance(part, _Placeholder) and part.variable and _needs_space(before, after)
        for parts in sides
        for before, part, after in zip(parts, parts[1:], parts[2:], strict=False)
    )
    return [_join_parts(parts, keep_variables) for parts in sides]


def _iterate_parts(element: Element) -> Iterator[str | _Placeholder]:
    yield element.text or ""
    for child in element:
        name = get_local_name(child)
        if name in _STANDALONE or name in NATIVE_CODE:
            code = (child.text or child.get("equiv-text") or child.get("equiv") or child.get("disp") or "").strip()
            if _BLOCK_TAG.match(code):
                yield _Placeholder()
            elif name in _STANDALONE and not _FORMATTING_TAG.fullmatch(code):
                yield _Placeholder(code if FORMAT_DIRECTIVE.fullmatch(code) else "")
        elif name == "cp":  # XLIFF 2's escape for a character that XML forbids
            yield INVALID_CHARACTER
        elif child.get("mtype") not in _DELETED:
            yield from _iterate_parts(child)
        yield child.tail or ""


def _join_parts(parts: list[str | _Placeholder], keep_variables: bool) -> str:
    texts: list[str] = []
    follows_placeholder = False
    for part in parts:
        if isinstance(part, str):
            texts.append(f" {part}" if follows_placeholder and texts and _needs_space(texts[-1], part) else part)
            follows_placeholder = False
        elif part.variable and keep_variables:
            texts.append(part.variable)
            follows_placeholder = False
        else:
            follows_placeholder = True
    return "".join(texts)


def _needs_space(before: str | _Placeholder, after: str | _Placeholder) -> bool:
    if isinstance(before, str) and isinstance(after, str):
        return bool(_BEFORE_SPACE.match(before[-1]) and _AFTER_SPACE.match(after))
    return False
