"""One training run of a grid. Its directory name is a hash of every input that affects its result."""

import hashlib
import json
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import yaml

from keras_nmt import __version__
from keras_nmt.config import Config, ConfigOverrides, merge_overrides
from keras_nmt.config.paths import redact_settings
from keras_nmt.config.presets import get_preset
from keras_nmt.data.readers import Pair
from keras_nmt.experiments.grid import GridPoint
from keras_nmt.files import compute_file_hash
from keras_nmt.training.training_setup import TrainingSetup, prepare_new_run

RUNS_DIRECTORY_NAME = "runs"
_SIGINT_EXIT_CODE = 130


@dataclass(frozen=True)
class Run:
    """A grid point with its model directory and resolved config."""

    point: GridPoint
    path: Path
    config: Config
    splits: dict[str, list[Pair]]  # the held-out pairs under "dev" and "test"

    @classmethod
    def from_grid_point(cls, point: GridPoint, output_directory: Path) -> Self:
        """Run training's validation. This also fills the data cache, so no run spends its budget on that."""
        runs_directory = output_directory / RUNS_DIRECTORY_NAME
        plan = prepare_new_run(point.settings, runs_directory / "unused", has_gpu=lambda: False)
        splits = {"dev": plan.corpus.dev, "test": plan.corpus.test}
        return cls(point, runs_directory / _compute_run_id(point.settings, plan), plan.model_directory.config, splits)

    @property
    def status(self) -> str:
        """One of `"new"`, `"stopped"` and `"trained"`."""
        return "trained" if (self.path / "summary.json").exists() else "stopped" if self.path.exists() else "new"

    def read_summary(self) -> dict[str, Any]:
        return json.loads((self.path / "summary.json").read_bytes())

    def train(self) -> None:
        """Train or resume in a subprocess, so that every run has the same startup cost and releases its memory."""
        _write_settings(self.path.with_suffix(".yaml"), redact_settings(self.point.settings))
        with TemporaryDirectory() as temporary_directory:  # keeps the full paths out of the output directory
            config_path = Path(temporary_directory, "settings.yaml")
            _write_settings(config_path, self.point.settings)
            options = ["--config", str(config_path), "--out", str(self.path)]
            options += ["--resume"] if self.status == "stopped" else []
            _run_training_process([sys.executable, "-m", "keras_nmt", "train", *options])


def _write_settings(path: Path, settings: ConfigOverrides) -> None:
    path.write_bytes(yaml.safe_dump(settings, allow_unicode=True).encode())


def compute_digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:12]


def extract_texts(pairs: list[Pair]) -> list[tuple[str, str]]:
    return [(pair.zh, pair.en) for pair in pairs]


def _compute_run_id(settings: ConfigOverrides, plan: TrainingSetup) -> str:
    """Hash the corpus by content, not path. Test pairs matter only through the training pairs that they exclude."""
    return compute_digest(
        __version__,
        merge_overrides(settings, {"data": dict.fromkeys(("train", "dev", "test"))}),
        get_preset(settings["preset"]) if settings.get("preset") else None,
        plan.model_directory.corpus_fingerprint,
        extract_texts(plan.corpus.dev),
        plan.model_directory.dictionaries.compute_hashes(),
        plan.parent.compute_content_hash() if plan.parent else None,
        plan.augmentation.thesaurus,
        {
            target_language: compute_file_hash(pairs.path)
            for target_language, pairs in plan.augmentation.synthetic_pairs.items()
        },
    )


def _run_training_process(command: list[str]) -> None:
    """On SIGINT or SIGTERM, wait for the child to save its state. `subprocess.run` would kill it."""
    received_signals: list[int] = []

    def record_signal(signal_number: int, _: object) -> None:
        received_signals.append(signal_number)

    previous_handlers = {
        signal_number: signal.signal(signal_number, record_signal) for signal_number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        # stdout has the test scores, which must not influence tuning.
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            while process.poll() is None and signal.SIGTERM not in received_signals:
                time.sleep(0.1)
            process.terminate()  # SIGINT needs no forwarding: a terminal sends it to both processes
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)
    if received_signals or process.returncode == _SIGINT_EXIT_CODE:
        raise KeyboardInterrupt
