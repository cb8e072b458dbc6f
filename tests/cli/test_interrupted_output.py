"""A full disk or a signal while a command writes: a one-line error with the path, and no temporary files."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from keras_nmt.cli.termination import Terminated, raise_on_termination
from keras_nmt.files import write_atomically
from keras_nmt.training.signal_handlers import handle_stop_signals
from tests.file_size_limit import limit_file_size
from tests.interop.marian_files import write_tiny_model

pytestmark = pytest.mark.skipif(os.name == "nt", reason="POSIX signals and resource limits")

COMMANDS = {
    "h5": "export --model {model} --format h5 --out new/model.h5",
    "keras": "export --model {model} --format keras --out model.keras",
    "savedmodel": "export --model {model} --format savedmodel --out served/1",
    "ct2": "export --model {model} --format ct2 --out converted",
    "translate": "translate --model {model} -i {text} -o existing.txt",
    "prepare": "prepare --data {corpus} --out prepared",
    "average": "average --model {model} --last 1 --out averaged",
    "import": "import {marian} --out imported",
    "report": "report --model {model} --beam 1 --out report",
}


@pytest.fixture(scope="module")
def input_paths(tmp_path_factory, unidirectional_model_directory, small_corpus, starter_pairs):
    directory = tmp_path_factory.mktemp("input_paths")
    (directory / "text.txt").write_text("你好。\n" + "1234567890\n" * 4000, "utf-8")
    marian_directory = write_tiny_model(directory / "marian", starter_pairs[::80], "en-zh")
    return {
        "model": unidirectional_model_directory,
        "text": directory / "text.txt",
        "corpus": small_corpus,
        "marian": marian_directory,
    }


@pytest.fixture(autouse=True)
def output_directory(tmp_path, monkeypatch):
    """The working directory, which each test must leave unchanged."""
    directory = tmp_path / "output"
    directory.mkdir()
    (directory / "existing.txt").write_text("intact")
    monkeypatch.chdir(directory)
    yield directory
    assert [path.name for path in directory.iterdir()] == ["existing.txt"]
    assert (directory / "existing.txt").read_text() == "intact"


@pytest.mark.parametrize("name", COMMANDS)
def test_full_disk_error_names_the_output_path(run_cli_expecting_error, input_paths, name, monkeypatch):
    @contextmanager
    def write_under_limit(path):
        """Limits the file size under the output directory, but not in the cache."""
        is_output = path.resolve().is_relative_to(output_root)
        with limit_file_size(8000 if is_output else None), write_atomically(path) as temporary_path:
            yield temporary_path

    output_root = Path.cwd()
    for module in ("files", "cache", "interop.export"):
        monkeypatch.setattr(f"keras_nmt.{module}.{write_atomically.__name__}", write_under_limit)
    arguments = [argument.format(**input_paths) for argument in COMMANDS[name].split()]
    [line] = run_cli_expecting_error(*arguments).splitlines()
    assert line.startswith(f"Error: Cannot write {arguments[-1]}: File too large.")


def test_full_cache_error_names_the_cache_directory(run_cli_expecting_error, small_corpus, tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_NMT_CACHE", str(tmp_path / "cache"))
    with limit_file_size(2000):
        [line] = run_cli_expecting_error("prepare", "--data", small_corpus, "--out", "prepared").splitlines()
    assert str(tmp_path / "cache") in line and "KERAS_NMT_CACHE" in line
    assert [path.name for path in (tmp_path / "cache/cleaned").iterdir()] == [".claims"]


@pytest.mark.parametrize(("name", "signal_name"), [("h5", "SIGTERM"), ("prepare", "SIGHUP"), ("average", "SIGTERM")])
def test_signal_during_a_write_is_reported(run_cli, capsys, input_paths, name, signal_name, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(signal.Signals[signal_name]))
    arguments = [argument.format(**input_paths) for argument in COMMANDS[name].split()]
    with pytest.raises(SystemExit) as exit_info:
        run_cli(*arguments)
    assert exit_info.value.code == 128 + signal.Signals[signal_name]
    assert capsys.readouterr().err.endswith(f"Stopped by {signal_name} before {arguments[-1]} was complete.\n")
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_sigterm_terminates_a_process_blocked_on_stdin(
    repository_root, unidirectional_model_directory, output_directory
):
    command = [
        sys.executable,
        repository_root / "translate.py",
        "--model",
        unidirectional_model_directory,
        "-o",
        "existing.txt",
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8") as process:
        while process.poll() is None and not any(output_directory.glob(".*")):
            time.sleep(0.02)
        process.terminate()
        assert process.wait(timeout=120) == 128 + signal.SIGTERM
        assert process.stderr.read() == "Stopped by SIGTERM before existing.txt was complete.\n"


def test_repeated_signal_does_not_interrupt_cleanup():
    cleaned_up = False
    with pytest.raises(Terminated), raise_on_termination():
        try:
            signal.raise_signal(signal.SIGTERM)
        finally:
            signal.raise_signal(signal.SIGTERM)
            cleaned_up = True
    assert cleaned_up


def test_signal_in_a_finalizer_is_redelivered():
    class Finalized:
        def __del__(self):
            signal.raise_signal(signal.SIGTERM)

    with pytest.raises(Terminated), raise_on_termination():
        Finalized()
        for _ in range(3000):
            time.sleep(0.01)


def test_sighup_sets_the_training_stop_event():
    stop_event = threading.Event()
    with raise_on_termination(), handle_stop_signals(stop_event):
        for _ in range(2):
            signal.raise_signal(signal.SIGHUP)
    assert stop_event.is_set()


def test_ignored_sighup_stays_ignored():
    previous_handler = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        with raise_on_termination():
            assert signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    finally:
        signal.signal(signal.SIGHUP, previous_handler)
