"""Scanning output files for text that must stay private."""

import json
import zipfile


def is_private(relative_path):
    """Whether docs/checkpoints.md tells users to omit this file when they share a model."""
    return any(part in ("logs", "state", "state.npz", "state.previous.npz") for part in relative_path.parts)


def find_leaks(directory, canaries, skip_private=False):
    """Each (file, canary) that occurs in a file's name or content: as UTF-8 or escaped as JSON, in any case."""
    files = [path for path in sorted(directory.rglob("*")) if path.is_file()]
    assert files
    leaks = []
    for path in files:
        relative_path = path.relative_to(directory)
        if skip_private and is_private(relative_path):
            continue
        content = bytes(relative_path) + path.read_bytes()
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                content += b"".join(map(archive.read, archive.namelist()))
        content = content.lower()
        for canary in map(str, canaries):
            if any(form.encode().lower() in content for form in (canary, json.dumps(canary)[1:-1])):
                leaks.append((relative_path.as_posix(), canary))
    return leaks
