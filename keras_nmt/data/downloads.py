"""Downloading and caching public corpora by name."""

import logging
import zipfile
import zlib
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from keras_nmt.cache import get_or_create_entry
from keras_nmt.console import create_progress_bar
from keras_nmt.errors import UserError
from keras_nmt.files import get_cache_directory, write_atomically
from keras_nmt.manifest import get_stat_signature

logger = logging.getLogger(__name__)

DOWNLOADS = {
    "tatoeba": "https://object.pouta.csc.fi/OPUS-Tatoeba/v2023-04-12/moses/cmn-en.txt.zip",
    "ted": "https://object.pouta.csc.fi/OPUS-TED2020/v1/moses/en-zh_cn.txt.zip",
    "news-commentary": "https://object.pouta.csc.fi/OPUS-News-Commentary/v16/moses/en-zh.txt.zip",
    "iwslt2017": "https://huggingface.co/datasets/IWSLT/iwslt2017/resolve/main"
    "/data/2017-01-trnted/texts/zh/en/zh-en.zip",
}
TIMEOUT_SECONDS = 30


def resolve_corpus(name: str) -> Path:
    """Return the file for `name`, downloading it into the cache if necessary.

    Args:
        name: The path of an existing file, or else a key of `DOWNLOADS` in any case.

    Raises:
        UserError: If `name` is neither, or the download fails.
    """
    path = Path(name)
    if path.is_file():
        return path
    corpus_name = name.lower()
    if corpus_name not in DOWNLOADS:
        cause = "is a directory or a pipe" if path.exists() else "does not exist"
        raise UserError(f"{name} {cause}. Give a corpus file, or one of: {', '.join(DOWNLOADS)}.")
    url = DOWNLOADS[corpus_name]
    try:
        archive_path = _get_archive_path(corpus_name)
        if not _is_intact(archive_path):
            logger.info("Downloading %s to %s", url, archive_path)
            _download_archive(url, archive_path)
    except (OSError, HTTPException) as error:
        raise UserError(
            f"Could not download {corpus_name}: {getattr(error, 'reason', error)}.\n"
            f"Try again, or fetch {url} another way and give that file."
        ) from None
    return archive_path


def requires_download(name: str) -> bool:
    """Whether `resolve_corpus(name)` would use the network."""
    is_named_corpus = name.lower() in DOWNLOADS and not Path(name).is_file()
    return is_named_corpus and not _is_intact(_get_archive_path(name.lower()))


def _get_archive_path(corpus_name: str) -> Path:
    return get_cache_directory("corpora") / f"{corpus_name}.zip"


def _is_intact(archive_path: Path) -> bool:
    """The members' checksums are verified once, and again only if the file's size or timestamps change."""

    def verify_checksums(_: Path) -> None:
        with zipfile.ZipFile(archive_path) as archive:
            if damaged_name := archive.testzip():
                raise zipfile.BadZipFile(damaged_name)

    if not zipfile.is_zipfile(archive_path):
        return False
    try:
        get_or_create_entry(
            "download-checks", [archive_path.name, get_stat_signature(archive_path)], [], verify_checksums
        )
    except zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError:  # depends on the field
        return False
    return True


def _download_archive(url: str, archive_path: Path) -> None:
    from rich.progress import DownloadColumn, TimeRemainingColumn

    progress = create_progress_bar(DownloadColumn(), TimeRemainingColumn())
    with urlopen(url, timeout=TIMEOUT_SECONDS) as response, write_atomically(archive_path) as temporary_path:
        expected_size = response.length  # None without a Content-Length header
        with progress, temporary_path.open("wb") as output_file:
            task = progress.add_task("", total=expected_size)
            while chunk := response.read(1 << 16):
                progress.advance(task, output_file.write(chunk))
        if expected_size and temporary_path.stat().st_size < expected_size:
            raise OSError(f"the response stopped after {temporary_path.stat().st_size:,} of {expected_size:,} bytes")
        if not zipfile.is_zipfile(temporary_path):  # such as the page of a captive portal
            raise OSError("the response is not a complete zip archive")
