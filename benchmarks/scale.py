"""Train on a large corpus, on a tenth of it and on a small one, to measure how time and memory scale."""

import argparse
import gzip
import json
import math
import random
import re
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import psutil

from processes import ROOT, log_progress, run_process
from tables import Target, format_table, format_target_table

CONFIG_YAML = """
preset: small  # the default size and regularizers would differ between the corpora
model: {dropout: 0.0}
training: {consistency: 0.0, validations: 1}
data: {held_out: 50}  # evaluation is not measured
"""
MATCHED_PAIR_COUNT = 20_000


class TrainingMeasurement(NamedTuple):
    pair_count: int
    seconds_to_first_step: float
    peak_gb: float
    tokens_per_second: float


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--big", type=Path, required=True, metavar="FILE", help="Chinese<TAB>English, plain or gzipped")
    parser.add_argument("--small", type=Path, required=True, metavar="FILE", help="the same, such as Tatoeba")
    parser.add_argument("--steps", type=int, default=100, help="to measure the speed over (default: %(default)s)")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        work_directory = Path(temporary_directory)
        (work_directory / "settings.yaml").write_text(CONFIG_YAML, "utf-8")
        length_summary = write_samples(args.big, args.small, work_directory)
        tenth_run = measure_training("tenth", work_directory / "tenth.tsv", args.steps, work_directory)
        big_run = measure_training("big", args.big, args.steps, work_directory)
        cached_run = measure_training("cached", args.big, 1, work_directory)
        # With the same dictionaries, since the size of the output layer decides much of a step's time.
        small_run = measure_training(
            "small", work_directory / "matched.tsv", args.steps, work_directory, "--dicts", work_directory / "big/dicts"
        )

    runs = {
        "A tenth of the big corpus": tenth_run,
        "The big corpus": big_run,
        "The small corpus, at equal lengths": small_run,
    }
    rows = [
        [
            name,
            f"{measurement.pair_count:,}",
            f"{measurement.seconds_to_first_step:.0f}",
            f"{measurement.peak_gb:.2f}",
            f"{measurement.tokens_per_second:,.0f}",
        ]
        for name, measurement in runs.items()
    ]
    print(format_table(("Corpus", "Pairs", "Seconds to the first step", "Peak GB", "Target tokens/s"), rows))
    cached_seconds = cached_run.seconds_to_first_step
    print(f"\nWith the big corpus cached, the first step comes after {cached_seconds:.0f} s. {length_summary}\n")
    targets = [
        Target("Minutes to the first step", big_run.seconds_to_first_step / 60, "≤", 3),
        Target("Peak GB, all processes together", big_run.peak_gb, "<", 4),
        Target(
            "Tokens/s, against the small corpus", big_run.tokens_per_second / small_run.tokens_per_second, "≥", 0.95
        ),
        Target(
            "Time to the first step, against a tenth",
            big_run.seconds_to_first_step / tenth_run.seconds_to_first_step,
            "≤",
            10,
        ),
        Target("Memory, against a tenth", big_run.peak_gb / tenth_run.peak_gb, "≤", 10),
    ]
    print(format_target_table(targets))


def measure_training(
    name: str, corpus_path: Path, steps: int, work_directory: Path, *options: object
) -> TrainingMeasurement:
    log_progress(name)
    arguments = ("--config", work_directory / "settings.yaml", "--data", corpus_path, "--steps", steps, *options)
    peak_bytes = 0
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(
            run_process,
            sys.executable,
            ROOT / "train.py",
            *arguments,
            "--out",
            work_directory / name,
            cache=work_directory / "cache",
        )
        while not future.done():
            with suppress(psutil.NoSuchProcess):  # a worker may exit before it is read
                peak_bytes = max(
                    peak_bytes, sum(child.memory_info().rss for child in psutil.Process().children(recursive=True))
                )
            time.sleep(0.5)
    peak_gb = max(peak_bytes / 1e9, future.result().peak_gb)
    summary = json.loads((work_directory / name / "summary.json").read_bytes())
    return TrainingMeasurement(
        summary["data"]["read"], summary["seconds_to_first_step"], peak_gb, summary["target_tokens_per_second"]
    )


def write_samples(big_path: Path, small_path: Path, work_directory: Path) -> str:
    """Write the big corpus's first tenth, and pairs of the small one whose lengths are those of the big one's."""
    big_lines, lines_by_lengths = read_lines(big_path), defaultdict(list)
    (work_directory / "tenth.tsv").write_bytes("".join(big_lines[: len(big_lines) // 10]).encode())
    small_lines = list(dict.fromkeys(read_lines(small_path)))
    for line in small_lines:
        lines_by_lengths[count_lengths(line)].append(line)

    unique_lines = list(dict.fromkeys(big_lines))
    reference_lines = random.Random(0).sample(
        unique_lines, min(MATCHED_PAIR_COUNT, len(unique_lines), len(small_lines) // 3)
    )
    matched_lines = []
    for target_lengths in map(count_lengths, reference_lines):
        nearest_lengths = (
            target_lengths
            if target_lengths in lines_by_lengths
            else min(lines_by_lengths, key=partial(math.dist, target_lengths))
        )
        matched_lines.append(lines_by_lengths[nearest_lengths].pop())
        if not lines_by_lengths[nearest_lengths]:
            del lines_by_lengths[nearest_lengths]
    (work_directory / "matched.tsv").write_bytes("".join(matched_lines).encode())
    means = (
        mean(lengths)
        for lines in (reference_lines, matched_lines)
        for lengths in zip(*map(count_lengths, lines), strict=True)
    )
    return "Its pairs average {:.1f} characters and {:.1f} words; the small one's, {:.1f} and {:.1f}.".format(*means)


def read_lines(path: Path) -> list[str]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig", newline="\n") as lines:
        return [line.rstrip("\r\n") + "\n" for line in lines if "\t" in line]


def count_lengths(line: str) -> tuple[int, int]:
    """Return the number of Chinese characters, and of English words and punctuation marks."""
    chinese, english = line.split("\t")[:2]
    return len(chinese), len(re.findall(r"\w+|\S", english))


if __name__ == "__main__":
    main()
