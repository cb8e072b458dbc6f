"""The result of a training run, and its summary.json."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from keras_nmt.files import write_atomically


class DirectionScores(NamedTuple):
    """The test scores of one direction. The field names are keys of summary.json."""

    bleu: float
    chrf: float
    signature: str  # sacreBLEU's
    pairs: int  # the number scored, which a time limit may reduce


@dataclass(frozen=True)
class TrainingResult:
    """What `keras_nmt.train` returns.

    Attributes:
        model_directory: The trained model, for `Translator.load`.
        step_count: The number of weight updates, including those before a resume.
        parameter_count: The number of weights in the model.
        precision: The dtype policy that was used.
        device_count: The number of devices, over all workers.
        target_tokens_per_second: The training throughput.
        seconds_to_first_step: The start-up time, or None if this call ran no step.
        pair_counts: The numbers of pairs: `read`, `kept`, `dropped` (by rule), `train`, `dev` and `test`.
        best_dev_bleu: The dev BLEU of the best weights, or None without dev pairs.
        test_scores: The scores by direction, such as `"zh-en"`. Empty without test pairs.
        samples: A few (source, translation) pairs.
    """

    model_directory: Path
    step_count: int
    parameter_count: int
    precision: str
    device_count: int
    target_tokens_per_second: float
    seconds_to_first_step: float | None
    pair_counts: dict[str, Any]
    best_dev_bleu: float | None
    test_scores: dict[str, DirectionScores]
    samples: list[tuple[str, str]]

    def write_summary(self) -> None:
        """Write summary.json, without corpus sentences. A resumed run that ran no step keeps the stored values."""
        path = self.model_directory / "summary.json"
        summary = {
            "steps": self.step_count,
            "parameters": self.parameter_count,
            "precision": self.precision,
            "devices": self.device_count,
            "target_tokens_per_second": self.target_tokens_per_second,
            "seconds_to_first_step": self.seconds_to_first_step,
            "data": self.pair_counts,
            "best_dev_bleu": self.best_dev_bleu,
            "test": {direction: scores._asdict() for direction, scores in self.test_scores.items()},
        }
        if path.exists() and (stored_summary := json.loads(path.read_bytes()))["steps"] == self.step_count:
            summary = {key: value for key, value in stored_summary.items() if key != "samples"}  # written by 0.2.0
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(json.dumps(summary, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
