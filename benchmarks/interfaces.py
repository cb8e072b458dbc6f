"""Time every command and the library on a small and a large input, then each decoding feature after a warm-up."""

import argparse
import html
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

from processes import BENCHMARK_DIRECTORY, ROOT, log_progress, run_process
from tables import format_table

SENTENCE = "这家医院去年收治了三千名病人。"
SMALL_SENTENCE_COUNT, MEDIUM_SENTENCE_COUNT = 20, 400
FEATURE_PREFIX = "features"
# Skipped unless --only selects them, since each mostly repeats another row's work.
OPT_IN_CASES = ("library-keras", "serve-keras", "ablate-large", "export-h5-large")
COMMAND = ("-m", "keras_nmt")
LIBRARY_SCRIPT = """
import sys, pathlib, keras_nmt
keras_nmt.Translator.load(engine=sys.argv[1]).translate(pathlib.Path(sys.argv[2]).read_text("utf-8").splitlines())
"""
SERVE_SCRIPT = """
import sys, pathlib
from load_generator import build_request, run_clients, run_server
with run_server("--engine", sys.argv[1]) as port:
    lines = pathlib.Path(sys.argv[2]).read_text("utf-8").splitlines()
    responses, _ = run_clients(port, [build_request(line) for line in lines], min(32, len(lines)))
assert {response.status for response in responses} == {200}
"""
MARIAN_SCRIPT = """
import sys, pathlib, safetensors.numpy
from tests.interop import marian_files as marian
pairs = [line.split("\\t") for line in pathlib.Path("talks.tsv").read_text("utf-8").splitlines()]
directory = pathlib.Path(f"marian-{sys.argv[1]}")
if sys.argv[1] == "small":
    marian.write_tiny_model(directory, pairs, "zh-en")
else:
    config = marian.write_text_files(directory, pairs, "zh-en", vocabulary_size=marian.RELEASED_CONFIG["vocab_size"])
    safetensors.numpy.save_file(marian.create_random_tensors(config), directory / "model.safetensors")
"""


class Case(NamedTuple):
    name: str
    description: str  # empty for a case that only makes another's input
    arguments: tuple[object, ...]  # for the Python interpreter
    dependency: str = ""  # the name of the case whose output files it reads
    uses_shared_cache: bool = True  # if False, it starts with an empty cache


def make_cli_case(
    name: str,
    description: str,
    command_line: str,
    *extra_arguments: object,
    dependency: str = "",
    uses_shared_cache: bool = True,
) -> Case:
    return Case(name, description, (*COMMAND, *command_line.split(), *extra_arguments), dependency, uses_shared_cache)


def generate_translation_cases() -> Iterator[Case]:
    yield make_cli_case("help", "None", "--help")
    yield make_cli_case("convert", "The first use of ct2, both directions", "translate --engine ct2 Hello", SENTENCE)
    for engine, dependency in (("keras", ""), ("ct2", "convert")):
        for size, filename, description in (("small", "one.txt", "One sentence"), ("large", "talks.txt", "tst2017")):
            yield make_cli_case(
                f"translate-{engine}-{size}",
                description,
                f"translate --engine {engine} -i {filename}",
                dependency=dependency,
            )
            yield Case(f"library-{engine}-{size}", description, ("-c", LIBRARY_SCRIPT, engine, filename), dependency)
            yield Case(
                f"serve-{engine}-{size}",
                f"{description}, start to stop",
                ("-c", SERVE_SCRIPT, engine, filename),
                dependency,
            )
    medium_description = f"{MEDIUM_SENTENCE_COUNT} lines of tst2017, ct2"
    yield make_cli_case(
        "translate-plain", medium_description, "translate --engine ct2 -i some.txt", dependency="convert"
    )
    yield make_cli_case(
        "translate-json", medium_description, "translate --engine ct2 --json -i some.txt", dependency="convert"
    )
    for suffix in ("srt", "md", "html", "po"):
        description = "Django's FAQ, ct2" if suffix == "po" else medium_description
        yield make_cli_case(
            f"translate-{suffix}", description, f"translate --engine ct2 -i document.{suffix}", dependency="convert"
        )
    yield make_cli_case("translate-attention", "One sentence", "translate --attention attention.png", SENTENCE)


def generate_evaluation_cases() -> Iterator[Case]:
    for size, filename, description in (
        ("small", "few.tsv", f"{SMALL_SENTENCE_COUNT} pairs"),
        ("large", "talks.tsv", "tst2017"),
    ):
        for name in ("evaluate", "score"):
            command_line = f"{name} --engine ct2 --data {filename} --to en"
            yield make_cli_case(f"{name}-{size}", f"{description}, ct2", command_line, dependency="convert")
    for size, filename, count in (
        ("small", "few.tsv", SMALL_SENTENCE_COUNT),
        ("large", "some.tsv", MEDIUM_SENTENCE_COUNT),
    ):
        yield make_cli_case(
            f"report-{size}", f"{count} pairs of tst2017", f"report --data {filename} --out report-{size}"
        )


def generate_training_cases(data_directory: Path) -> Iterator[Case]:
    corpora = {
        "small": ("cmn.txt", data_directory / "formats/cmn.txt"),
        "large": ("TED, 35,981 pairs", data_directory / "iwslt2017/ted-train.tsv.gz"),
    }
    for size, (description, corpus) in corpora.items():
        yield make_cli_case(
            f"prepare-{size}", description, f"prepare --out dicts-{size} --data", corpus, uses_shared_cache=False
        )
        train_command = f"train --steps 10 --config short.yaml --dev few.tsv --out run-{size} --data"
        yield make_cli_case(f"train-{size}", f"{description}, 10 steps", train_command, corpus, uses_shared_cache=False)
        average_command = f"average --model run-{size} --out mean-{size}"
        yield make_cli_case(
            f"average-{size}", "That run's two checkpoints", average_command, dependency=f"train-{size}"
        )
    fine_tune_command = "train --steps 10 --config short.yaml --dev few.tsv --out fine-tuned --init"
    tmx_options = ("--data", data_directory / "formats/tico19.en-zh.tmx")
    yield make_cli_case(
        "train-init", "TICO-19 as TMX, 10 steps", fine_tune_command, ROOT / "checkpoints/pretrained", *tmx_options
    )
    for size, description in (("small", "One run of 10 steps"), ("large", "Two such runs, two beams each")):
        ablate_command = f"ablate grid-{size}.yaml --dev few.tsv --out grid-{size} --data"
        yield make_cli_case(f"ablate-{size}", description, ablate_command, corpora["small"][1], uses_shared_cache=False)
    yield make_cli_case("check", "The shipped model, float32", "check --precision float32 --seconds 1")


def generate_conversion_cases() -> Iterator[Case]:
    for format in ("h5", "keras", "savedmodel", "ct2"):
        yield make_cli_case(f"export-{format}", "The shipped model", f"export --format {format} --out export.{format}")
    for size, description in (
        ("small", "A Marian model of width 32"),
        ("large", "One of OPUS-MT's size, random weights"),
    ):
        yield Case(f"marian-{size}", "", ("-c", MARIAN_SCRIPT, size))
        yield make_cli_case(
            f"import-{size}", description, f"import marian-{size} --out opus-{size}", dependency=f"marian-{size}"
        )
    export_command = "export --model opus-large --format h5 --out opus.h5"
    yield make_cli_case("export-h5-large", "That imported model", export_command, dependency="import-large")


def write_inputs(data_directory: Path) -> None:
    chinese, english = (
        (data_directory / f"iwslt2017/tst2017.{language}").read_text("utf-8").splitlines() for language in ("zh", "en")
    )
    pairs = [f"{zh}\t{en}" for zh, en in zip(chinese, english, strict=True)]
    medium_lines = chinese[:MEDIUM_SENTENCE_COUNT]
    catalog = (data_directory / "formats/django_faq.zh_Hans.po").read_text("utf-8")
    grid_prefix = "settings: {preset: tiny, direction: zh-en, training.steps: 10, training.validations: 1}\ngrid: "
    files = {
        "one.txt": [SENTENCE],
        "talks.txt": chinese,
        "some.txt": medium_lines,
        "some.tsv": pairs[:MEDIUM_SENTENCE_COUNT],
        "few.tsv": pairs[:SMALL_SENTENCE_COUNT],
        "talks.tsv": pairs,
        "document.srt": [
            f"{number}\n00:00:01,000 --> 00:00:02,000\n{line}\n" for number, line in enumerate(medium_lines, 1)
        ],
        "document.md": [f"- {line[:4]}[{line[4:8]}](page.md){line[8:]}" for line in medium_lines],
        "document.html": [f"<p>{html.escape(line[:4])}<b>{html.escape(line[4:])}</b></p>" for line in medium_lines],
        "document.po": [re.sub(r'(?m)^msgstr ".*\n(?:".*\n)*', 'msgstr ""\n', catalog)],  # emptied, to be filled
        "short.yaml": ["training: {validations: 2}"],
        "grid-small.yaml": [grid_prefix + "{beam: [5]}"],
        "grid-large.yaml": [grid_prefix + "{model.width: [64, 128], beam: [1, 5]}"],
    }
    for name, lines in files.items():
        Path(name).write_text("\n".join(lines) + "\n", "utf-8")


class CaseRunner:
    """Runs each case once, in the current directory, after its dependency."""

    def __init__(self, cases: dict[str, Case]) -> None:
        self.cases = cases
        self.rows: dict[str, list[str]] = {}

    def run_case(self, name: str) -> list[str]:
        if name not in self.rows:
            case = self.cases[name]
            if case.dependency:
                self.run_case(case.dependency)
            log_progress(name)
            cpu_start_time = get_child_cpu_seconds()
            process_result = run_process(
                sys.executable, *case.arguments, cache=Path("cache" if case.uses_shared_cache else f"cache-{name}")
            )
            cpu_seconds = get_child_cpu_seconds() - cpu_start_time
            self.rows[name] = [
                f"`{name}`",
                case.description,
                f"{process_result.seconds:.1f}",
                f"{cpu_seconds:.1f}",
                f"{process_result.peak_gb:.2f}",
            ]
            log_progress(" | ".join(self.rows[name]))
        return self.rows[name]


def get_child_cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR", help="holds iwslt2017/ and formats/")
    parser.add_argument(
        "--only", nargs="+", metavar="NAME", help=f"name prefixes of the rows; {', '.join(OPT_IN_CASES)} are opt-in"
    )
    parser.add_argument("--sentences", type=int, default=100, metavar="N", help="of tst2017, for each feature")
    args = parser.parse_args()
    data_directory, name_prefixes = args.data.resolve(), tuple(args.only or [""])
    cases = {
        case.name: case
        for case in (
            *generate_translation_cases(),
            *generate_evaluation_cases(),
            *generate_training_cases(data_directory),
            *generate_conversion_cases(),
        )
    }
    names = [name for name, case in cases.items() if case.description and name.startswith(name_prefixes)]
    if not args.only:
        names = [name for name in names if not name.startswith(OPT_IN_CASES)]
    feature_prefixes = [name for name in name_prefixes if name.startswith(FEATURE_PREFIX) or not name]
    if not names and not feature_prefixes:
        parser.error(f"--only takes {FEATURE_PREFIX} or a prefix of: {', '.join(cases)}")

    with tempfile.TemporaryDirectory() as temporary_directory, chdir(temporary_directory):
        write_inputs(data_directory)
        if names:
            header = ("Fresh process", "Input", "Seconds", "CPU seconds", "Peak GB")
            print(format_table(header, map(CaseRunner(cases).run_case, names)), end="\n\n", flush=True)
        if feature_prefixes:
            script = (
                BENCHMARK_DIRECTORY / "features.py",
                "--data",
                "talks.tsv",
                "--sentences",
                args.sentences,
                "--only",
            )
            print(run_process(sys.executable, *script, *feature_prefixes, cache=Path("cache")).stdout, end="")


if __name__ == "__main__":
    main()
