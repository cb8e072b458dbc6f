"""Reading text files, atomic writes, and the location of the cache."""

import errno
import hashlib
import io
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path, PureWindowsPath
from string.templatelib import Template
from typing import IO

import platformdirs

from keras_nmt.errors import Message, Parameter, UserError

MAX_LINE_CHARACTERS = 4_000_000
SURROGATE_PATTERN = re.compile("[\ud800-\udfff]")  # `surrogateescape` maps undecodable bytes to these
STORAGE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
TSV_SEPARATORS_TO_SPACES = str.maketrans({"\t": " ", "\n": " ", "\r": " "})
_FORMULA_PREFIXES = ("=", "+", "-", "@", '"', "'")


def read_lines(
    stream: IO[bytes], name: str, encoding: str = "utf-8", max_line_length: int = MAX_LINE_CHARACTERS
) -> Iterator[str]:
    """Yield the lines of `stream` with their line endings. Only LF ends a line, and a BOM is dropped.

    Args:
        stream: A binary stream, which stays open.
        name: The file name to show in errors.
        encoding: A Python codec name.
        max_line_length: The maximum number of characters in a line.

    Raises:
        UserError: If `encoding` is unknown or does not match the data, or if a line is too long.
    """
    text_stream, decoding_error = open_text(stream, encoding), make_decoding_error(name, encoding)
    try:
        for line_number, line in enumerate(iter(lambda: text_stream.readline(max_line_length + 1), ""), 1):
            if len(line) > max_line_length:
                raise UserError(f"{name}, line {line_number}: over the limit of {max_line_length:,} characters.")
            if "\0" in line:  # UTF-16 without a BOM can be valid UTF-8
                raise decoding_error
            yield line.removeprefix("\ufeff")
    except UnicodeError:
        raise decoding_error from None
    finally:
        if not stream.closed:
            text_stream.detach()  # the caller owns the stream


def open_text(stream: IO[bytes], encoding: str) -> io.TextIOWrapper:
    """Wrap `stream` in a decoder that does not translate line endings."""
    try:
        return io.TextIOWrapper(stream, encoding=encoding, newline="\n")
    except LookupError:
        raise UserError(t"Unknown {Parameter('encoding')} {encoding!r}. Try utf-8, gb18030, big5 or utf-16.") from None


def make_decoding_error(name: str, encoding: str) -> UserError:
    return UserError(
        t"{name} is not {encoding} text. "
        t"Name its encoding with {Parameter('encoding')}, such as gb18030, big5 or utf-16."
    )


def get_base_name(path: str) -> str:
    """Strip the directories, which are private. `path` may come from any system, so both slashes are separators."""
    return PureWindowsPath(path).name


def strip_line_ending(line: str) -> str:
    return line.removesuffix("\n").removesuffix("\r")


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream:
        stream.writelines(f"{line}\n" for line in lines)


def write_table(path: Path, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Write a TSV file, escaping the cells that a spreadsheet would evaluate as formulas."""

    def format_cell(value: object) -> str:
        text = str(value).translate(TSV_SEPARATORS_TO_SPACES)
        needs_escape = not isinstance(value, int | float) and text.lstrip().startswith(_FORMULA_PREFIXES)
        return f"'{text}" if needs_escape else text

    write_lines(path, ("\t".join(map(format_cell, row)) for row in chain([header], rows)))


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path for a file or a new directory, and rename it to `path` if the block succeeds.

    On failure, the temporary path and any parent directories created for it are deleted.

    Raises:
        OSError: If a write fails. Its `filename` is `path`, not the temporary path.
    """
    destination = path.resolve()
    # The suffix is kept because Keras selects the file format by it.
    temporary_path = destination.with_name(f".{uuid.uuid4().hex[:8]}.{destination.name}")
    new_parents = [parent for parent in destination.parents if not parent.exists()]
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        yield temporary_path
        for written_path in filter(Path.is_file, [temporary_path, *temporary_path.rglob("*")]):
            with written_path.open("rb+") as stream:
                os.fsync(stream.fileno())  # some file systems report a full disk only now
        if temporary_path.is_file() and destination.exists():
            shutil.copymode(destination, temporary_path)
        temporary_path.replace(destination)
    except BaseException as error:
        with suppress(OSError):
            delete_path(temporary_path)
            for parent in new_parents:
                parent.rmdir()
        if isinstance(error, OSError) and _is_write_error(error, temporary_path):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


def _is_write_error(error: OSError, temporary_path: Path) -> bool:
    """A failed `write` or `close` names no file, and a failed copy names the destination second."""
    names = [name for name in (error.filename, error.filename2) if isinstance(name, str | os.PathLike)]
    if not names:
        return error.errno in STORAGE_ERRNOS
    return any(Path(name).is_relative_to(temporary_path) for name in names)


def delete_path(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


@contextmanager
def create_directory_atomically(path: Path) -> Iterator[Path]:
    """Yield an empty temporary directory, and rename it to `path` if the block succeeds.

    Raises:
        UserError: If `path` exists and is not an empty directory, before or after the block.
    """
    require_unused_path(path)
    with write_atomically(path) as temporary_path:
        temporary_path.mkdir()
        yield temporary_path
        require_unused_path(path)
        if path.exists():
            path.resolve().rmdir()  # Windows cannot rename over an empty directory


def require_unused_path(path: Path, alternative: str | Template | Message = "") -> None:
    """Check that an output can be created at `path` without replacing anything.

    Args:
        path: The output path.
        alternative: Another fix for an existing `path`, appended to the error message.

    Raises:
        UserError: If `path` is a file, a non-empty directory, the current directory or a mount point.
    """
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise UserError(t"{path} already exists. Choose another {Parameter('out')}{alternative}.")
    if path.resolve() == Path.cwd() or os.path.ismount(path):  # neither can be the destination of a rename
        raise UserError(
            t"{path} is the current directory or a mount point. Set {Parameter('out')} to a new directory inside it."
        )


def get_cache_root() -> Path:
    """Return the value of KERAS_NMT_CACHE, or else the platform's cache directory for this user."""
    return Path(os.environ.get("KERAS_NMT_CACHE") or platformdirs.user_cache_dir("keras-nmt", appauthor=False))


def get_cache_directory(name: str) -> Path:
    """Return the subdirectory `name` of the cache root, created with mode 0o700 if it is missing."""
    root = get_cache_root()
    try:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        (root / name).mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot use {root}: {error.strerror}. Set KERAS_NMT_CACHE to a writable directory.") from None
    with suppress(OSError):  # the cache may be read-only
        (root / name).chmod(0o700)  # entries contain the user's sentences, and an existing `root` may be public
    return root / name


def compute_file_hash(path: Path) -> str:
    """Return the SHA-256 hex digest of a file."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
