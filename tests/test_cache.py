import os
import shutil
import stat

import pytest

from keras_nmt import cache, manifest
from keras_nmt.config import build_config
from keras_nmt.data.corpus import load_corpus
from keras_nmt.data.preprocessing import encode_corpus

CONTENTS = {"small.txt": b"small", "nested/large.bin": bytes(range(256)) * 4096}


@pytest.fixture(autouse=True)
def cache_root(tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_NMT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def write_contents(directory):
    (directory / "nested").mkdir()
    for name, content in CONTENTS.items():
        (directory / name).write_bytes(content)


def get_entry(write_entry=write_contents):
    return cache.get_or_create_entry("kind", "inputs", [], write_entry)


def fail_rebuild(_):
    pytest.fail("an intact entry was rebuilt")


def truncate_file(path):
    os.truncate(path, path.stat().st_size // 2)


def overwrite_byte(path):
    with path.open("rb+") as stream:
        stream.seek(path.stat().st_size // 2 + 1)
        stream.write(b"\xff")
    os.utime(path, (1, 1))  # a coarse clock could leave the timestamps unchanged


def replace_with_directory(path):
    path.unlink()
    path.mkdir()


@pytest.mark.parametrize("corrupt_file", [truncate_file, overwrite_byte, replace_with_directory, os.unlink])
@pytest.mark.parametrize("name", [*CONTENTS, manifest.MANIFEST_NAME])
def test_corrupt_entry_is_rebuilt(name, corrupt_file):
    corrupt_file(get_entry() / name)
    entry = get_entry()
    assert {name: (entry / name).read_bytes() for name in CONTENTS} == CONTENTS
    assert get_entry(fail_rebuild) == entry
    assert {path.name for path in entry.parent.iterdir()} == {entry.name, ".claims"}


def test_entry_replaced_by_a_file_is_rebuilt():
    entry = get_entry()
    shutil.rmtree(entry)
    entry.touch()
    assert (get_entry() / "small.txt").read_bytes() == b"small"


def test_large_file_is_hashed_only_once_after_a_copy(cache_root, tmp_path, monkeypatch):
    get_entry()
    hashed_names, hash_file = [], manifest.compute_file_hash
    monkeypatch.setattr(manifest, "compute_file_hash", lambda path: hashed_names.append(path.name) or hash_file(path))
    get_entry(fail_rebuild)
    assert "large.bin" not in hashed_names

    shutil.copytree(cache_root, tmp_path / "copy")
    os.utime(next(tmp_path.glob("copy/**/large.bin")), (1, 1))
    monkeypatch.setenv("KERAS_NMT_CACHE", str(tmp_path / "copy"))
    for _ in range(3):
        get_entry(fail_rebuild)
    assert hashed_names.count("large.bin") == 1


@pytest.mark.parametrize("corrupt_file", [truncate_file, os.unlink])
def test_corpus_is_prepared_again_after_cache_corruption(small_corpus, cache_root, corrupt_file):
    config = build_config({"data": {"train": [str(small_corpus)]}})

    def read_prepared():
        corpus = load_corpus(config.data)
        return list(corpus.train.iterate_texts()), list(encode_corpus(corpus, config).ids["en"])

    expected = read_prepared()
    for pattern in ("cleaned/*/pairs.tsv", "dictionaries/*/en.pkl", "prepared/*/real.en.ids"):
        [path] = cache_root.glob(pattern)
        corrupt_file(path)
    assert read_prepared() == expected


def test_cache_key_covers_nested_packages_and_single_modules(tmp_path, monkeypatch):
    source_paths = [tmp_path / "package/outer/inner/deep.py", tmp_path / "package/module.py"]
    source_paths[0].parent.mkdir(parents=True)
    for source_path in source_paths:
        source_path.touch()
    monkeypatch.setattr(cache, "_PACKAGE_DIRECTORY", tmp_path / "package")
    monkeypatch.setattr(cache, "_hash_source", cache._hash_source.__wrapped__)
    entries = {cache.get_or_create_entry("kind", 0, ["outer", "module"], write_contents)}
    for source_path in source_paths:
        source_path.write_text("changed = True")
        entries.add(cache.get_or_create_entry("kind", 0, ["outer", "module"], write_contents))
    assert len(entries) == 3


def test_unknown_package_raises_lookup_error():
    with pytest.raises(LookupError, match="'data/missing'"):
        cache.get_or_create_entry("kind", 0, ["data", "data/missing"], write_contents)


@pytest.mark.skipif(os.name == "nt", reason="POSIX permissions")
def test_entries_are_private_in_an_existing_public_directory(cache_root):
    (cache_root / "kind").mkdir(parents=True)
    for directory in (cache_root, cache_root / "kind"):
        directory.chmod(0o755)
    assert stat.S_IMODE(get_entry().parent.stat().st_mode) == 0o700


def test_eviction_deletes_only_cache_entries(cache_root, monkeypatch):
    monkeypatch.setattr(cache, "MAX_ENTRIES", 0)
    user_directories = [cache_root / "kind" / name for name in ("notes", ".notes.old")]
    for directory in user_directories:
        directory.mkdir(parents=True)
    get_entry()
    assert all(directory.is_dir() for directory in user_directories)
