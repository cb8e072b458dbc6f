import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from keras_nmt import Translator, runtime
from keras_nmt.cli.main import main
from keras_nmt.data.corpus import STARTER_CORPUS

ROOT = Path(__file__).parent.parent
TINY_MODEL_YAML = "model: {width: 32, heads: 2, feed_forward: 64, encoder_layers: 1, decoder_layers: 1}\n"


def pytest_addoption(parser):
    parser.addoption("--fail-on-skip", action="store_true", help="exit with status 1 if any test is skipped")


def pytest_configure():
    runtime.tune_process()


def pytest_runtest_setup(item):
    for marker in item.iter_markers("requires_programs"):
        if missing_programs := [program for program in marker.args if shutil.which(program) is None]:
            pytest.skip(f"not on PATH: {', '.join(missing_programs)}")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("fail_on_skip") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\n--fail-on-skip: at least one test was skipped.", red=True)
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session", autouse=True)
def isolate_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KERAS_NMT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def repository_root():
    return ROOT


@pytest.fixture(scope="session")
def run_python():
    """Runs Python in a subprocess that can import the package."""

    def run_process(*arguments, env=(), check=True, **kwargs):
        environment = {**os.environ, "PYTHONPATH": str(ROOT), **dict(env)}
        command = [sys.executable, *map(str, arguments)]
        result = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8", timeout=300, **kwargs)
        assert not check or result.returncode == 0, result.stderr
        return result

    return run_process


@pytest.fixture
def run_cli(capsys):
    """Runs a command in this process, and returns its captured output."""

    def run_command(*arguments):
        capsys.readouterr()
        main(list(map(str, arguments)))
        return capsys.readouterr()

    return run_command


@pytest.fixture
def run_cli_expecting_error(run_cli, capsys):
    """Runs a command that must fail, and returns its error message."""

    def run_failing_command(*arguments):
        with pytest.raises(SystemExit) as exit_info:
            run_cli(*arguments)
        assert exit_info.value.code
        captured = capsys.readouterr()
        assert "Traceback" not in captured.err
        return captured.err[captured.err.index("Error: ") :]

    return run_failing_command


@pytest.fixture(scope="session")
def starter_pairs():
    return [tuple(line.split("\t")) for line in STARTER_CORPUS.read_text("utf-8").splitlines()]


@pytest.fixture(scope="session")
def small_corpus(tmp_path_factory, starter_pairs):
    path = tmp_path_factory.mktemp("corpus") / "small.tsv"
    path.write_text("".join(f"{zh}\t{en}\n" for zh, en in starter_pairs[::8]), "utf-8")
    return path


@pytest.fixture(scope="session")
def fast_train_arguments(tmp_path_factory, small_corpus):
    """The leading arguments of a training command that takes seconds."""
    config_path = tmp_path_factory.mktemp("config") / "smallest.yaml"
    config_path.write_text(TINY_MODEL_YAML + "training: {batch_tokens: 200, validations: 1}\n", "utf-8")
    return ["train", "--data", str(small_corpus), "--config", str(config_path), "--direction", "zh-en"]


@pytest.fixture(scope="session")
def unidirectional_model_directory(tmp_path_factory, fast_train_arguments):
    output_directory = tmp_path_factory.mktemp("models") / "zh-en"
    main([*fast_train_arguments, "--steps", "60", "--out", str(output_directory)])
    return output_directory


@pytest.fixture(scope="session")
def pretrained_translator():
    return Translator.load()
