"""Manifests of a directory's files, which detect corruption without rereading large files."""

import json
from contextlib import suppress
from pathlib import Path

from keras_nmt.files import compute_file_hash, write_atomically

MANIFEST_NAME = ".manifest.json"
_MAX_BYTES_ALWAYS_HASHED = 1 << 18  # a small file can change within one tick of the file system's clock


def get_stat_signature(path: Path) -> list[int]:
    """Return the size, mtime and ctime of `path`, which any write changes."""
    stat = path.stat()
    return [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]


def write_manifest(directory: Path) -> None:
    """Record the stat signature and SHA-256 of every file under `directory`."""
    records = {
        path.relative_to(directory).as_posix(): [get_stat_signature(path), compute_file_hash(path)]
        for path in directory.rglob("*")
        if path.is_file()
    }
    (directory / MANIFEST_NAME).write_text(json.dumps(records), encoding="ascii")


def matches_manifest(directory: Path) -> bool:
    """Return whether every file in the manifest of `directory` is intact.

    A large file is hashed only when its stat signature has changed, as it does in a copy of the directory.
    """
    try:
        records = json.loads((directory / MANIFEST_NAME).read_bytes())
        current_records = {}
        for name, (recorded_signature, digest) in records.items():
            signature = get_stat_signature(directory / name)
            needs_hash = signature != recorded_signature or signature[0] <= _MAX_BYTES_ALWAYS_HASHED
            if needs_hash and compute_file_hash(directory / name) != digest:
                return False
            current_records[name] = [signature, digest]
    except OSError, ValueError, TypeError, AttributeError:  # a missing file, or a corrupt manifest
        return False
    if current_records != records:
        with suppress(OSError), write_atomically(directory / MANIFEST_NAME) as temporary_path:  # may be read-only
            temporary_path.write_text(json.dumps(current_records), encoding="ascii")
    return True
