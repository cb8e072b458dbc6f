import sys

from keras_nmt.console import format_cli_command

NON_UTF8_ENVIRONMENT = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONWARNDEFAULTENCODING": "1"}
# One process runs all commands, because importing TensorFlow takes seconds.
RUN_COMMANDS_SCRIPT = """
import sys, warnings
from keras_nmt.cli.main import main
warnings.filterwarnings("error", category=EncodingWarning, module="keras_nmt")
for command in sys.argv[1:]:
    main(command.split("|"))
"""


def test_commands_work_in_a_chinese_directory_without_a_utf8_locale(run_python, fast_train_arguments, tmp_path):
    working_directory = tmp_path / "中文 目录"
    working_directory.mkdir()
    (working_directory / "笔记.md").write_text("# 你好\n", "utf-8")
    commands = [
        "|".join([*fast_train_arguments, "--steps", "2", "--out", "模型"]),
        "translate|--model|模型|--engine|ct2|-i|笔记.md|-o|译文.md",
        "export|--model|模型|--format|savedmodel|--out|导出",
        "translate|你好",
    ]
    result = run_python(
        "-c",
        RUN_COMMANDS_SCRIPT,
        *commands,
        env={**NON_UTF8_ENVIRONMENT, "KERAS_NMT_CACHE": str(working_directory / "缓存")},
        cwd=working_directory,
    )
    assert result.stdout.splitlines()[-1].startswith("Hello")
    assert {path.name for path in working_directory.iterdir()} >= {"模型", "译文.md", "导出"}
    assert list(working_directory.glob("模型/logs/train/*tfevents*"))


def test_formatted_command_uses_the_launcher_of_this_process(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["train.py"])
    assert format_cli_command("translate", "--beam", 1) == "python translate.py --beam 1"
    monkeypatch.setattr(sys, "argv", ["keras-nmt"])
    assert format_cli_command("translate", "a b") in ("keras-nmt translate 'a b'", 'keras-nmt translate "a b"')
