"""Time `translate.py` on large inputs at two sizes, to show that time is linear and memory bounded."""

import argparse
import random
import re
import sys
import tempfile
from pathlib import Path

from corpus import read_pairs
from processes import ROOT, run_process
from tables import format_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="FILE", help="Chinese<TAB>English")
    parser.add_argument("options", nargs="*", help="for translate.py, after --")
    args = parser.parse_args()
    sentences = list(dict.fromkeys(read_pairs(args.data)[0]))
    # Reshuffled for each repetition, since the translator deduplicates the text in a chunk.
    lines = [line for seed in range(100_000 // len(sentences) + 1) for line in shuffle_sentences(sentences, seed)]
    unpunctuated_text = re.sub("[^\u4e00-\u9fff]", "", "".join(lines))
    inputs = {
        **{f"{count:,} lines": "\n".join(lines[:count]) for count in (10_000, 100_000)},
        **{
            f"One line of {size:,} bytes, unpunctuated": unpunctuated_text[: size // 3] for size in (100_000, 1_000_000)
        },
    }
    rows = []
    with tempfile.TemporaryDirectory() as temporary_directory:
        input_path, output_path = Path(temporary_directory, "in.txt"), Path(temporary_directory, "out.txt")
        for name, text in inputs.items():
            input_path.write_text(text, "utf-8")
            process_result = run_process(
                sys.executable, ROOT / "translate.py", "-i", input_path, "-o", output_path, *args.options
            )
            rows.append([name, f"{process_result.seconds:.1f}", f"{process_result.peak_gb:.2f}"])
    print(format_table(("Input", "Seconds", "Peak GB"), rows))


def shuffle_sentences(sentences: list[str], seed: int) -> list[str]:
    return random.Random(seed).sample(sentences, len(sentences))


if __name__ == "__main__":
    main()
