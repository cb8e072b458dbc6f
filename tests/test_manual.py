"""The manual's commands and examples, run in order in one directory, on small files and with few training steps."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path
from xml.sax.saxutils import escape

import openpyxl
import pytest
import yaml

from keras_nmt.config import build_config, merge_overrides, presets
from tests.interop.marian_files import write_tiny_model

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "README.zh.md", *sorted(ROOT.glob("docs/*.md"))]
# Training comes first, because other pages use its model. tests/interop runs export.md, and checks what it prints.
EXECUTED_PAGES = sorted(
    (page for page in PAGES if page.name != "export.md"), key=lambda page: page.name != "training.md"
)
# These run indefinitely or for minutes, and have their own tests. Here only their arguments are parsed.
PARSE_ONLY_COMMANDS = ("serve", "report", "check")
COMMAND_PATTERN = re.compile(r"(?:keras-nmt|python (?=train\.py|translate\.py)) ?(.*)")
TINY_MODEL_OVERRIDES = {"width": 16, "encoder_layers": 1, "decoder_layers": 1}


def extract_code_blocks(page, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.fixture(scope="module")
def working_directory(tmp_path_factory, starter_pairs):
    """The repository files and user files that the manual names. Local files replace the downloadable corpora."""
    working_directory, pairs = tmp_path_factory.mktemp("manual"), starter_pairs[::40]
    for name in ("configs", "checkpoints/pretrained"):
        shutil.copytree(ROOT / name, working_directory / name)
    units = (
        f'<tu><tuv xml:lang="zh"><seg>{escape(zh)}</seg></tuv><tuv xml:lang="en"><seg>{escape(en)}</seg></tuv></tu>'
        for zh, en in pairs
    )
    tsv, tmx = "".join(f"{zh}\t{en}\n" for zh, en in pairs), f"<tmx><body>{''.join(units)}</body></tmx>"
    held_out_pairs = starter_pairs[1::400]
    contents_by_names = {
        "train.tsv cmn.txt my-domain.tsv medical.tsv tatoeba iwslt2017": tsv,
        "mine.tmx corpus.tmx memory.tmx": tmx,
        "dev.tsv test.tsv": "".join(f"{zh}\t{en}\n" for zh, en in held_out_pairs),
        "in.txt talks.zh more.zh tst2017.zh": "".join(f"{zh}\n" for zh, _ in held_out_pairs),
        "talks.en more.en tst2017.en": "".join(f"{en}\n" for _, en in held_out_pairs),
        "english.txt": "".join(f"{en}\n" for _, en in starter_pairs[2::20]),  # disjoint from dev and test
        "film.srt": "1\n00:00:01,000 --> 00:00:02,000\n你好。\n",
    }
    for names, text in contents_by_names.items():
        for name in names.split():
            (working_directory / name).write_text(text, "utf-8")
    subprocess.run(["gzip", working_directory / "memory.tmx"], check=True)
    workbook = openpyxl.Workbook()
    for pair in held_out_pairs:
        workbook.active.append(pair)
    workbook.save(working_directory / "phrases.xlsx")
    for direction in ("zh-en", "en-zh"):
        (working_directory / "Helsinki-NLP").mkdir(exist_ok=True)
        write_tiny_model(working_directory / f"Helsinki-NLP/opus-mt-{direction}", starter_pairs, direction)
    return working_directory


def limit_training_steps(arguments):
    """Replace any training limit with three steps."""
    if "--minutes" in arguments:
        index = arguments.index("--minutes")
        arguments = arguments[:index] + arguments[index + 2 :]
    return [*arguments, "--steps", "3", "--precision", "float32"]


@pytest.mark.parametrize(
    "page", [page for page in EXECUTED_PAGES if extract_code_blocks(page, "sh|bash|python")], ids=lambda page: page.name
)
def test_documented_commands_and_examples_run(page, working_directory, run_cli, monkeypatch):
    monkeypatch.chdir(working_directory)
    for name, overrides in presets.PRESETS.items():
        monkeypatch.setitem(presets.PRESETS, name, merge_overrides(overrides, {"model": TINY_MODEL_OVERRIDES}))
    for command in PARSE_ONLY_COMMANDS:
        monkeypatch.setattr(f"keras_nmt.cli.{command}.run_command", lambda args: None)

    script = "".join(extract_code_blocks(page, "sh|bash")).replace("\\\n", "")
    for line in script.splitlines():
        if line.startswith(("printf ", "(cd ")):
            subprocess.run(["bash", "-c", line], check=True, capture_output=True)
        elif match := COMMAND_PATTERN.fullmatch(line.split(" && ")[-1]):
            command, *arguments = shlex.split(match[1].removesuffix("&"), comments=True)
            command = command.removesuffix(".py")
            if command == "train" and "TF_CONFIG" in script:
                arguments[-1] += "-alone"  # the page starts a new run
            if arguments or command != "translate":  # which would wait for interactive input
                run_cli(command, *(limit_training_steps(arguments) if command == "train" else arguments))
        else:
            assert re.match(r"$|# |pip |uv |python benchmarks/|tensorboard |export |curl |redis-server ", line), line
    for example in extract_code_blocks(page, "python"):
        if "http://" not in example:  # tests/serving has the client
            exec(example, {"__name__": "__main__"})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_documented_configs_are_valid_and_links_resolve(page):
    for overrides in map(yaml.safe_load, extract_code_blocks(page, "yaml")):
        if "grid" not in overrides:
            build_config(overrides)
    text = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text("utf-8"))
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        linked_path = page.parent / target if target else page
        assert linked_path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked_path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], target


def test_architecture_page_names_existing_files():
    names = re.findall(r"`(\w+/\w+\.py)`", (ROOT / "docs/architecture.md").read_text("utf-8"))
    assert names
    assert [name for name in names if not (ROOT / "keras_nmt" / name).exists()] == []
