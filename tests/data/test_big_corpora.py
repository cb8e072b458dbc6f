import hashlib
import os
import subprocess
import sys
import tracemalloc
from itertools import islice

import openpyxl
import pytest
from filelock import FileLock

from keras_nmt import cache, runtime
from keras_nmt.cli.messages import format_flag
from keras_nmt.config import DataConfig, build_config
from keras_nmt.data import parallel
from keras_nmt.data.batching import BucketBatcher
from keras_nmt.data.corpus import load_corpus
from keras_nmt.data.preprocessing import encode_corpus
from keras_nmt.errors import UserError


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_NMT_CACHE", str(tmp_path / "cache"))


def compute_digest(parts):
    return hashlib.sha256(b"".join(parts)).hexdigest()[:12]


def compute_pipeline_digests(config):
    corpus = load_corpus(config.data)
    encoded_corpus = encode_corpus(corpus, config)
    batches = BucketBatcher(
        encoded_corpus.ids, config.targets, encoded_corpus.dictionaries.special, 1500
    ).iterate_batches(1)
    return (
        corpus.fingerprint[:12],
        compute_digest(f"{pair.zh}{pair.en}{pair.line}".encode() for pair in corpus.dev + corpus.test),
        compute_digest(data for _, data in sorted(encoded_corpus.dictionaries.serialize_files().items())),
        compute_digest(ids.tobytes() for batch in islice(batches, 100) for ids in batch),
    )


def test_parallel_preprocessing_matches_version_0_1(monkeypatch):
    """Runs of 0.1.0 can be resumed only while these digests are unchanged."""
    monkeypatch.setattr(runtime, "get_cpu_count", lambda: 2)
    monkeypatch.setattr(parallel, "CHUNK_SIZE", 100)
    expected = ("e36697d8c514", "70b0f65fe2b9", "818e940465bf", "95191602cd2b")
    assert compute_pipeline_digests(build_config({"data": {"bpe_dropout_copies": 1}})) == expected


def test_preprocessing_keeps_text_out_of_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(parallel, "CHUNK_SIZE", 50)
    monkeypatch.setattr(parallel, "MAX_SERIAL_CHUNKS", 1)
    monkeypatch.setattr(runtime, "get_cpu_count", lambda: 1)  # tracemalloc sees only this process

    def measure_peak_memory(pair_count):
        path = tmp_path / f"{pair_count}.tsv"
        path.write_text(
            "".join(f"第{index}个人来了\tguest {' '.join(str(index))} came\n" for index in range(pair_count)), "utf-8"
        )
        config = build_config({"data": {"train": [str(path)], "held_out": 10, "placeholder_share": 0}})
        tracemalloc.start()
        encoded_corpus = encode_corpus(load_corpus(config.data), config)
        BucketBatcher(encoded_corpus.ids, config.targets, encoded_corpus.dictionaries.special, 1500)
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes

    measure_peak_memory(30)  # imports and tables
    assert (
        measure_peak_memory(6000) - measure_peak_memory(2000)
    ) / 4000 < 100  # the two strings alone would take 160 bytes


def test_load_corpus_caches_by_content_and_replays_warnings(tmp_path, caplog):
    path = tmp_path / "corpus.tsv"
    config = DataConfig(train=[str(path)])
    for english in ("Tea.", "Tea.", "Cha."):
        path.write_text(f"left\tright\n茶。\t{english}\n", "utf-8")
        os.utime(path, (0, 0))
        assert [pair.en for pair in load_corpus(config).train] == [english]
        assert caplog.text.count("read as a header") == 1
        caplog.clear()
    assert len(list((tmp_path / "cache/cleaned").glob("[!.]*"))) == 2


def test_cached_warning_keeps_its_parameters(tmp_path, caplog):
    workbook = openpyxl.Workbook()
    for code in ("de", "en"):
        sheet = workbook.create_sheet(code)
        sheet.append(["zh", code])
        sheet.append(["茶。", "Tea."])
    workbook.save(tmp_path / "a.xlsx")
    for _ in range(2):
        load_corpus(DataConfig(train=[str(tmp_path / "a.xlsx")]))
    original, replayed = (record.msg.render(format_flag) for record in caplog.records)
    assert replayed == original and "--columns ZH,EN" in original


def test_dead_subprocess_raises_user_error():
    with pytest.raises(UserError, match="memory"), parallel.run_in_subprocess(os._exit, 1) as future:
        future.result()


LEASE_HOLDER_SCRIPT = """
import sys, time
from pathlib import Path
from filelock import FileLock
from keras_nmt.cache import get_or_create_entry
from keras_nmt.data.parallel import run_in_subprocess

def hold_lock(lock):
    with FileLock(lock):
        print(flush=True)
        time.sleep(60)

def block_in_subprocess(directory):
    with run_in_subprocess(hold_lock, sys.argv[1]):
        pass

if __name__ == "__main__":
    get_or_create_entry("kind", "mapped", [], lambda directory: (directory / "ids").write_text("in use"))
    get_or_create_entry("kind", "draft", [], block_in_subprocess)
"""


def test_cache_keeps_leased_entries_and_cleans_up_after_killed_process(tmp_path, repository_root, monkeypatch):
    monkeypatch.setattr(cache, "MAX_TOTAL_BYTES", 150)

    def add_entry(index):
        directory = cache.get_or_create_entry(
            "kind", index, [], lambda directory: (directory / "ids").write_text(f"{index:60}")
        )
        os.utime(directory, (2**32 + index, 2**32 + index))  # a coarse clock could leave two entries the same age
        cache._leases.pop(directory).release()  # as when its process ends
        return sorted(path.read_text().strip() for path in directory.parent.glob("*/ids"))

    def list_temporary_directories():
        return list((tmp_path / "cache/kind").glob(".*.*"))

    (tmp_path / "job.py").write_text(LEASE_HOLDER_SCRIPT)
    command = [sys.executable, tmp_path / "job.py", tmp_path / "worker.lock"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, env={**os.environ, "PYTHONPATH": str(repository_root)}
    ) as job:
        try:
            job.stdout.readline()
            assert [add_entry(index) for index in range(5)][-1] == ["2", "3", "4", "in use"]
            assert len(list_temporary_directories()) == 1
        finally:
            job.kill()
    with FileLock(tmp_path / "worker.lock", timeout=20):  # free once the orphaned worker has ended
        assert add_entry(5) == ["3", "4", "5"]
    assert not list_temporary_directories()
