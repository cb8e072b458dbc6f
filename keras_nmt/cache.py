"""An on-disk cache of derived data, with one directory for each set of inputs."""

import hashlib
import json
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from keras_nmt.files import delete_path, get_cache_directory, write_atomically
from keras_nmt.manifest import matches_manifest, write_manifest

MAX_ENTRIES = 12  # per namespace
MAX_TOTAL_BYTES = 8_000_000_000  # per namespace
_ENTRY_PATTERN = "[0-9a-f]" * 32  # KERAS_NMT_CACHE may name a directory that also contains the user's files
_LEASE_DIRECTORY_NAME = ".claims"  # other versions of the package share the cache, and must find these leases
_PACKAGE_DIRECTORY = Path(__file__).parent
_leases: dict[Path, BaseFileLock] = {}  # held until the process exits, since it may have memory-mapped the files


def get_or_create_entry(
    namespace: str, inputs: object, source_modules: list[str], write_entry: Callable[[Path], None]
) -> Path:
    """Return the cache entry for `inputs`, and create it if it is missing or corrupt.

    Args:
        namespace: The subdirectory of the cache. Each has its own size limits.
        inputs: A JSON-serializable value that determines the entry's content.
        source_modules: The subpackages and modules that determine its content, such as "data" or "data/corpus".
            Their source is part of the key, so an upgrade never reads a stale entry.
        write_entry: Writes the entry's files into the empty directory that it receives.

    Returns:
        The entry's directory, which is not evicted while this process runs.

    Raises:
        LookupError: If an item of `source_modules` does not exist.
    """
    key = json.dumps([inputs, [_hash_source(name) for name in source_modules]])
    entry = get_cache_directory(namespace) / hashlib.sha256(key.encode()).hexdigest()[:32]
    with suppress(OSError):  # the cache may be read-only
        _acquire_lease(entry)
    if matches_manifest(entry):
        with suppress(OSError):
            entry.touch()
        return entry

    if entry.exists():
        with _lock_namespace(entry.parent):
            if matches_manifest(entry):  # another process has rebuilt it
                return entry
            if entry.exists():
                _delete_entry(entry)
    _create_entry(entry, write_entry)
    with suppress(OSError):
        _evict_entries(entry.parent)
    return entry


@cache
def _hash_source(name: str) -> str:
    """Hash a module, or a subpackage recursively."""
    paths = sorted([*_PACKAGE_DIRECTORY.glob(f"{name}/**/*.py"), *_PACKAGE_DIRECTORY.glob(f"{name}.py")])
    if not paths:
        raise LookupError(f"`source_modules` has {name!r}, which is no subpackage or module of {__package__}.")
    digest = hashlib.sha256()
    for path in paths:
        digest.update(path.relative_to(_PACKAGE_DIRECTORY).as_posix().encode() + b"\0" + path.read_bytes() + b"\0")
    return digest.hexdigest()


def _create_entry(entry: Path, write_entry: Callable[[Path], None]) -> None:
    try:
        with write_atomically(entry) as temporary_path:
            temporary_path.mkdir()
            write_entry(temporary_path)
            write_manifest(temporary_path)
    except OSError:
        if not entry.is_dir():  # otherwise another process created it first
            raise


def _delete_entry(entry: Path) -> None:
    """The rename frees the name atomically, and `_evict_entries` completes an interrupted deletion."""
    delete_path(entry.rename(entry.with_name(f".{uuid.uuid4().hex}.{entry.name}")))


def _lock_namespace(namespace_directory: Path) -> BaseFileLock:
    return FileLock(namespace_directory / _LEASE_DIRECTORY_NAME / "turn")


def _acquire_lease(entry: Path) -> None:
    """A lease is a file lock, so the operating system releases it however the process exits."""
    if entry not in _leases:
        with _lock_namespace(entry.parent):
            _prune_leases(entry.parent)  # stale leases would accumulate while no entry is created
            lease_path = entry.parent / _LEASE_DIRECTORY_NAME / f"{uuid.uuid4().hex}.{entry.name}"
            lease = FileLock(lease_path, thread_local=False)
            lease.acquire()
            _leases[entry] = lease


def _prune_leases(namespace_directory: Path) -> set[str]:
    """Delete stale leases, and return the names of the entries that running processes have leased."""
    leased_names = set()
    for lease_path in (namespace_directory / _LEASE_DIRECTORY_NAME).glob("*.*"):
        try:
            with FileLock(lease_path, blocking=False):
                pass
            lease_path.unlink(missing_ok=True)
        except Timeout:
            leased_names.add(lease_path.suffix[1:])
    return leased_names


def _evict_entries(namespace_directory: Path) -> None:
    """Delete the least recently used entries over the limits, and the temporary paths of killed processes."""
    with _lock_namespace(namespace_directory):
        leased_names, total_bytes = _prune_leases(namespace_directory), 0
        entries = sorted(namespace_directory.glob(_ENTRY_PATTERN), key=lambda entry: -entry.stat().st_mtime)
        for index, entry in enumerate(entries):
            total_bytes += sum(path.stat().st_size for path in entry.rglob("[!.]*"))
            if (index >= MAX_ENTRIES or total_bytes > MAX_TOTAL_BYTES) and entry.name not in leased_names:
                _delete_entry(entry)
        for temporary_path in namespace_directory.glob(f".*.{_ENTRY_PATTERN}"):
            if temporary_path.suffix[1:] not in leased_names:
                delete_path(temporary_path)
