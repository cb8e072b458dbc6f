"""Translating files and pipes, in bounded memory."""

from collections.abc import Iterable, Iterator
from io import BytesIO
from pathlib import Path
from queue import Empty, Queue
from threading import Thread
from typing import IO

from keras_nmt.console import create_progress_bar
from keras_nmt.errors import UserError
from keras_nmt.files import read_lines, strip_line_ending
from keras_nmt.translation.documents import Document, Translate

MAX_DOCUMENT_BYTES = 64 * 2**20
_MAX_CHUNK_LINES = 4096  # large enough for length-sorted batches with little padding
_MAX_CHUNK_CHARACTERS = 400_000
_IDLE_TIMEOUT_SECONDS = 0.02


def read_document(stream: IO[bytes], path: Path, format: str, encoding: str) -> Document:
    """Read and parse a structured document.

    Args:
        stream: The document's bytes.
        path: The name to use in error messages.
        format: The document format, such as `"markdown"`.
        encoding: The text encoding of `stream`.

    Raises:
        UserError: If the document exceeds `MAX_DOCUMENT_BYTES`, or cannot be decoded or parsed.
    """
    content = stream.read(MAX_DOCUMENT_BYTES + 1)
    if len(content) > MAX_DOCUMENT_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_DOCUMENT_BYTES >> 20} MB for a document. Split it.")
    return Document("".join(read_lines(BytesIO(content), str(path), encoding, MAX_DOCUMENT_BYTES)), path, format)


def translate_file(path: Path, output_stream: IO[str], translate: Translate, encoding: str) -> None:
    """Translate a plain text file line by line, with a progress bar.

    Args:
        path: The input file.
        output_stream: Receives one line per input line.
        translate: Maps a list of lines to their translations.
        encoding: The text encoding of `path`.
    """
    file_size = path.stat().st_size
    with path.open("rb") as stream, create_progress_bar() as bar:
        task_id = bar.add_task("Translating", total=file_size or None)
        for chunk in _group_into_chunks(read_lines(stream, str(path), encoding)):
            _translate_chunk(chunk, output_stream, translate)
            bar.update(task_id, completed=stream.tell() if file_size else 0)


def translate_stream(
    stream: IO[bytes], stream_name: str, output_stream: IO[str], translate: Translate, encoding: str
) -> None:
    """Translate a pipe line by line. Output is flushed when the input is idle, so a client can wait for each reply.

    Args:
        stream: The input bytes.
        stream_name: The name to use in error messages.
        output_stream: Receives one line per input line.
        translate: Maps a list of lines to their translations.
        encoding: The text encoding of `stream`.
    """
    for chunk in _group_into_chunks(_insert_idle_markers(read_lines(stream, stream_name, encoding))):
        _translate_chunk(chunk, output_stream, translate)


def _translate_chunk(lines: list[str], output_stream: IO[str], translate: Translate) -> None:
    for line, translation in zip(lines, translate([strip_line_ending(line) for line in lines]), strict=True):
        output_stream.write(translation + ("\r\n" if line.endswith("\r\n") else "\n"))
    output_stream.flush()


def _group_into_chunks(lines: Iterable[str | None]) -> Iterator[list[str]]:
    """Group `lines` into chunks of bounded size. None ends the current chunk."""
    chunk: list[str] = []
    character_count = 0
    for line in lines:
        if line is not None:
            chunk.append(line)
            character_count += len(line)
        if chunk and (line is None or len(chunk) >= _MAX_CHUNK_LINES or character_count >= _MAX_CHUNK_CHARACTERS):
            yield chunk
            chunk, character_count = [], 0
    if chunk:
        yield chunk


def _insert_idle_markers(lines: Iterator[str]) -> Iterator[str | None]:
    """Yield `lines`, and None whenever the next line does not arrive within `_IDLE_TIMEOUT_SECONDS`."""
    queue: Queue[str | Exception] = Queue(maxsize=16)

    def enqueue_lines() -> None:
        try:
            while True:
                queue.put(next(lines))
        except Exception as error:
            queue.put(error)

    Thread(target=enqueue_lines, daemon=True).start()
    while True:
        try:
            item = queue.get(timeout=_IDLE_TIMEOUT_SECONDS)
        except Empty:
            yield None
            item = queue.get()
        if isinstance(item, StopIteration):
            return
        if isinstance(item, Exception):
            raise item
        yield item
