"""Opening plain, gzipped and zipped corpus files, with a limit on the decompression ratio."""

import gzip
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, cast
from zipfile import BadZipFile, ZipFile

from keras_nmt.data.readers.records import log_warning
from keras_nmt.errors import UserError
from keras_nmt.files import read_lines
from keras_nmt.text.languages import get_language_from_code

MAX_COMPRESSION_RATIO = 100  # text compresses 2 to 10 times, and markup up to about 30
ALWAYS_ALLOWED_BYTES = 64_000_000
_IGNORED_MEMBER_PREFIXES = ("readme", "license", "licence", "_", ".")
_OPUS_SUFFIXES = {".ids", ".xml", ".scores"}
_BILINGUAL_SUFFIXES = {".tsv", ".csv", ".xlsx", ".jsonl", ".tmx", ".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".po"}


@dataclass(frozen=True)
class CorpusFile:
    """A corpus file, which may be plain, gzipped or a member of a zip archive.

    Attributes:
        name: The path to show in messages.
        open: Opens a new stream of the uncompressed bytes.
        encoding: The text encoding. None means UTF-8, or the declared encoding for XML.
        is_version1: Whether to read as `DataConfig.reader_version` 1.
    """

    name: str
    open: Callable[[], IO[bytes]]
    encoding: str | None
    is_version1: bool = False

    @property
    def suffix(self) -> str:
        """The lower-case extension, ignoring `.gz`."""
        return PurePath(self.name.lower().removesuffix(".gz")).suffix

    def iterate_lines(self) -> Iterator[str]:
        """Yield the decoded lines with their line endings."""
        with self.open() as stream:
            lines = read_lines(stream, self.name, self.encoding or "utf-8")
            for first_line in islice(lines, 1):
                if "\n" not in first_line and first_line.count("\r") > 2:
                    raise UserError(f"{self.name} ends its lines with CR alone. Save it with LF or CRLF.")
                yield first_line
            yield from lines

    def read_text(self) -> str:
        """Read the whole file without the line length limit, since JSON is often a single line."""
        with self.open() as stream:
            return "".join(read_lines(stream, self.name, self.encoding or "utf-8", max_line_length=2**31))


@contextmanager
def open_corpus_files(path: Path, encoding: str | None, is_version1: bool = False) -> Iterator[list[CorpusFile]]:
    """Open `path` for the duration of the block.

    Args:
        path: A plain file, a gzip file or a zip archive.
        encoding: See `CorpusFile`.
        is_version1: See `CorpusFile`.

    Yields:
        The file itself, or the corpus members of a zip archive.

    Raises:
        UserError: If `path` is missing, unreadable or corrupt, or exceeds `MAX_COMPRESSION_RATIO`.
    """
    if not path.is_file():
        cause = "is a directory or a pipe" if path.exists() else "does not exist"
        raise UserError(f"{path} {cause}. Give the path of a corpus file.")
    if path.name.lower().endswith((".tar", ".tar.gz", ".tgz", ".bz2", ".xz", ".7z", ".rar", ".zip.gz")):
        raise UserError(f"{path} is an unsupported archive type. Unpack it and give the files inside.")
    create_file = partial(CorpusFile, encoding=encoding, is_version1=is_version1)
    try:
        if path.suffix.lower() == ".zip":
            with ZipFile(path) as archive:
                check_zip_expansion(str(path), archive, path.stat().st_size)
                members = _select_corpus_members(path, archive, is_version1)
                yield [create_file(f"{path}/{name}", partial(archive.open, name)) for name in members]
        elif path.suffix.lower() == ".gz":
            _check_gzip_expansion(path)
            yield [create_file(str(path), lambda: cast(IO[bytes], gzip.GzipFile(path)))]
        else:
            yield [create_file(str(path), lambda: path.open("rb"))]
    except (BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise UserError(f"{path} cannot be unpacked ({error}). Download or save it again.") from None
    except OSError as error:
        raise UserError(f"Cannot read {error.filename or path}: {error.strerror}. Check its permissions.") from None


def check_zip_expansion(name: str, archive: ZipFile, compressed_size: int) -> None:
    """Raise UserError if the members of `archive` exceed `MAX_COMPRESSION_RATIO` times `compressed_size` bytes."""
    # zipfile stops at the size that a member declares, so the declared sizes can be trusted.
    _check_expansion(name, compressed_size, sum(member.file_size for member in archive.infolist()))


def _check_gzip_expansion(path: Path) -> None:
    """Measure the size by decompressing once, since the size that gzip declares is unreliable."""
    compressed_size = path.stat().st_size
    with gzip.open(path) as stream:
        while stream.read(1 << 20):
            _check_expansion(str(path), compressed_size, stream.tell())


def _check_expansion(name: str, compressed_size: int, uncompressed_size: int) -> None:
    if uncompressed_size > max(ALWAYS_ALLOWED_BYTES, MAX_COMPRESSION_RATIO * compressed_size):
        raise UserError(
            f"{name} expands past the limit of {MAX_COMPRESSION_RATIO} times its size. "
            "If you trust it, unpack it and give the plain text."
        )


def _select_corpus_members(path: Path, archive: ZipFile, is_version1: bool) -> list[str]:
    """Return the names of the members to read, sorted so that aligned files are adjacent."""
    if any(member.flag_bits & 1 for member in archive.infolist()):
        raise UserError(f"{path} needs a password. Unpack it and give the files inside.")
    names = sorted(name for name in archive.namelist() if not name.endswith("/"))
    member_paths = {name: PurePosixPath(name.lower()) for name in names}
    names = [name for name in names if not member_paths[name].name.startswith(_IGNORED_MEMBER_PREFIXES)]
    # OPUS adds alignment files to its two sides, and IWSLT adds test sets, which must stay out of training.
    monolingual_names = [name for name in names if get_language_from_code(member_paths[name].suffix[1:])]
    talk_names = [name for name in monolingual_names if member_paths[name].name.startswith("train.tags.")]
    if not names:
        raise UserError(f"{path} holds no corpus files. Check that it is the right archive.")
    if talk_names or not monolingual_names or is_version1:
        return talk_names or monolingual_names or names
    other_names = [name for name in names if not get_language_from_code(member_paths[name].suffix[1:])]
    bilingual_names = [name for name in other_names if member_paths[name].suffix in _BILINGUAL_SUFFIXES]
    if skipped_names := [
        name for name in other_names if member_paths[name].suffix not in _BILINGUAL_SUFFIXES | _OPUS_SUFFIXES
    ]:
        log_warning(
            f"{path}: {skipped_names[0]} was not read (members like it: {len(skipped_names):,}). "
            "Unpack the archive to give it."
        )
    return monolingual_names + bilingual_names
