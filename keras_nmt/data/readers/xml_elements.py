"""Streaming XML parsing, without access to other files or to the network."""

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from keras_nmt.data.readers.records import INVALID_CHARACTER
from keras_nmt.data.readers.sources import CorpusFile
from keras_nmt.errors import Message, Parameter, UserError
from keras_nmt.files import make_decoding_error, open_text

Element = Any  # lxml has no type annotations
XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"

_CHUNK_SIZE = 1 << 16
_REPLACEMENT = b"&#%d;" % ord(INVALID_CHARACTER)
_CONTROL_OR_REFERENCE = re.compile(rb"[\0-\x08\x0b\x0c\x0e-\x1f]|&#(?:x([\da-fA-F]{1,12})|(\d{1,12}));")
_UTF8_NONCHARACTER = re.compile(rb"\xef\xbf[\xbe\xbf]")
_INCOMPLETE_END = re.compile(rb"(?:&(?:#\w{0,13})?|\xef\xbf?)\Z")
_OTHER_DECLARATION = re.compile(rb"""[^>]*encoding\s*=\s*["'](?!utf-?8)""", re.I)


def get_local_name(element: Element) -> str:
    """Return the tag of `element` without its namespace."""
    return element.tag.rpartition("}")[2]


def read_root_name(source: CorpusFile) -> str:
    """Return the local name of the root element."""
    return get_local_name(next(_parse_events(source, events=("start",))))


def iterate_elements(source: CorpusFile, *names: str) -> Iterator[Element]:
    """Yield each complete element with one of `names`, in any namespace, and then free it."""
    for element in _parse_events(source, events=("end",), tag=[f"{{*}}{name}" for name in names]):
        yield element
        element.clear()
        while element.getprevious() is not None:
            del element.getparent()[0]


def _parse_events(source: CorpusFile, **event_filter: Any) -> Iterator[Element]:
    from lxml import etree

    encoding, chunks = _open_xml_input(source)
    parser = etree.XMLPullParser(
        **event_filter,
        encoding=encoding,
        resolve_entities="internal",
        no_network=True,
        load_dtd=False,
        huge_tree=False,  # keeps libxml2's limits on entity expansion, depth and text size
        remove_comments=True,
        remove_pis=True,
    )
    try:
        for chunk in filter(None, chunks):
            parser.feed(chunk)
            yield from (element for _, element in parser.read_events())
        parser.close()
        yield from (element for _, element in parser.read_events())
    except etree.XMLSyntaxError as error:
        raise UserError(t"{source.name}: {_describe_syntax_error(error.msg)}") from None


def _describe_syntax_error(message: str) -> str | Message:
    message = " ".join(message.split())
    if "amplification" in message or "entity reference loop" in message:
        return "its XML entities expand past the limit. Export it again without entity definitions."
    if "encoding" in message.lower():
        return Message(
            t"the XML is not in the encoding it declares. "
            t"Name its encoding with {Parameter('encoding')}, such as gb18030."
        )
    return f"broken XML ({message}). Repair it or export it again."


def _open_xml_input(source: CorpusFile) -> tuple[str | None, Iterator[bytes]]:
    """The encoding to give the parser (None to follow the declaration), and the chunks to feed it.

    libxml2 stops at a forbidden character, and its recovery mode would skip other errors too. So each becomes
    INVALID_CHARACTER, for which cleaning drops that one unit.
    """
    with source.open() as stream:
        head = stream.read(1024)
    unicode_form = json.detect_encoding(head)  # by the BOM or the NUL bytes, as XML specifies too
    if encoding := source.encoding or (None if unicode_form.startswith("utf-8") else unicode_form):
        return "utf-8", _replace_forbidden(_read_as_utf8(source, encoding), is_utf8=True)
    return None, _replace_forbidden(_read_bytes(source), is_utf8=not _OTHER_DECLARATION.match(head))


def _read_bytes(source: CorpusFile) -> Iterator[bytes]:
    with source.open() as stream:
        yield from iter(partial(stream.read, _CHUNK_SIZE), b"")


def _read_as_utf8(source: CorpusFile, encoding: str) -> Iterator[bytes]:
    with source.open() as stream, open_text(stream, encoding) as text:
        try:
            yield text.read(1).removeprefix("\ufeff").encode()
            yield from map(str.encode, iter(partial(text.read, _CHUNK_SIZE), ""))
        except UnicodeError:
            raise make_decoding_error(source.name, encoding) from None


def _replace_forbidden(chunks: Iterator[bytes], is_utf8: bool) -> Iterator[bytes]:
    pending = b""  # the start of a character or reference that the next chunk may complete
    for chunk in chunks:
        data = pending + chunk
        incomplete = _INCOMPLETE_END.search(data, max(len(data) - 16, 0))
        pending = incomplete[0] if incomplete else b""
        data = _CONTROL_OR_REFERENCE.sub(_replace_match, data.removesuffix(pending))
        yield _UTF8_NONCHARACTER.sub(_REPLACEMENT, data) if is_utf8 else data
    yield pending


def _replace_match(match: re.Match[bytes]) -> bytes:
    code = int(match[1], 16) if match[1] else int(match[2] or 0)
    is_allowed = code in (9, 10, 13) or 0x20 <= code < 0xD800 or 0xE000 <= code < 0xFFFE or 0xFFFF < code < 0x110000
    return match[0] if is_allowed else _REPLACEMENT
