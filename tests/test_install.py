import ast
import configparser
import re
import shutil
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

# Pinned by libraries that we declare, so a version of our own could only conflict with theirs.
TRANSITIVE_DEPENDENCIES = {"pydantic-core"}
BUILD_WHEEL_SCRIPT = "from setuptools import build_meta; build_meta.build_wheel('dist')"
SERVE_WITHOUT_FASTAPI_SCRIPT = (
    "import sys; sys.modules['fastapi'] = None; from keras_nmt.cli.main import main; main(['serve'])"
)


def list_files(directory):
    files = (path for path in directory.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(directory).as_posix() for path in files}


def parse_requirements(text):
    return [Requirement(line) for line in text.splitlines() if line and not line.startswith("#")]


def read_requirements(repository_root, excluded_extras):
    setup = configparser.ConfigParser()
    setup.read(repository_root / "setup.cfg", "utf-8")
    extras = [lines for name, lines in setup["options.extras_require"].items() if name not in excluded_extras]
    return parse_requirements("\n".join([setup["options"]["install_requires"], *extras]))


@pytest.fixture(scope="module")
def site_packages(repository_root, run_python, tmp_path_factory):
    """The wheel, extracted as pip would. It is built from a copy, since a build writes into the source tree."""
    source_directory, site_packages = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("site_packages")
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(repository_root / name, source_directory)
    for name in ("keras_nmt", "checkpoints/pretrained"):
        shutil.copytree(repository_root / name, source_directory / name, ignore=shutil.ignore_patterns("__pycache__"))
    run_python("-c", BUILD_WHEEL_SCRIPT, cwd=source_directory)
    [wheel] = source_directory.glob("dist/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site_packages)
    return site_packages


def test_wheel_contains_every_file_and_the_shipped_model(repository_root, site_packages):
    model_files = {f"pretrained/{name}" for name in list_files(repository_root / "checkpoints/pretrained")}
    assert list_files(site_packages / "keras_nmt") == list_files(repository_root / "keras_nmt") | model_files
    [entry_points] = site_packages.glob("*.dist-info/entry_points.txt")
    assert "keras-nmt = keras_nmt.cli.main:main" in entry_points.read_text("utf-8")


def test_wheel_translates_and_trains_outside_the_checkout_without_modifying_itself(site_packages, run_python, tmp_path):
    expected_files = list_files(site_packages)
    code = "import keras_nmt.cli.main as cli; print(cli.__file__); cli.main(['translate', '你好'])"
    code += "; cli.main(['train', '--steps', '1', '--direction', 'zh-en', '--out', 'run'])"
    module_path, translation, *_ = run_python(
        "-c", code, env={"PYTHONPATH": str(site_packages)}, cwd=tmp_path
    ).stdout.splitlines()
    assert module_path.startswith(str(site_packages))
    assert translation.startswith("Hello")
    assert list_files(site_packages) == expected_files
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
    assert (tmp_path / "run/best.weights.h5").is_file()


def test_missing_extra_error_uses_the_project_name_only_when_installed(
    repository_root, site_packages, run_python, tmp_path
):
    for python_path, requirement in (
        (site_packages, '"keras-nmt[serve]"'),
        (repository_root, f'-e "{repository_root}[serve]"'),
    ):
        result = run_python(
            "-c", SERVE_WITHOUT_FASTAPI_SCRIPT, env={"PYTHONPATH": str(python_path)}, cwd=tmp_path, check=False
        )
        assert result.returncode == 1
        assert sys.executable in result.stderr
        assert result.stderr.endswith(f" -m pip install {requirement}\n")


def test_every_imported_library_is_declared(repository_root):
    requirements = read_requirements(repository_root, excluded_extras={"dev", "reference"})
    declared_names = {canonicalize_name(requirement.name) for requirement in requirements}
    modules = set()
    for path in repository_root.glob("keras_nmt/**/*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else [node.module]
                modules.update(name.partition(".")[0] for name in names)
    distributions_by_module = packages_distributions()
    for module in modules - sys.stdlib_module_names - {"keras_nmt"}:
        assert set(map(canonicalize_name, distributions_by_module[module])) & (
            declared_names | TRANSITIVE_DEPENDENCIES
        ), module


def test_constraints_pin_every_requirement_to_an_allowed_version(repository_root):
    pinned_versions = {}
    for pin in parse_requirements(
        (repository_root / "constraints.txt").read_text("utf-8")
    ):  # an index option would not parse
        [specifier] = pin.specifier  # a URL has none
        assert specifier.operator == "==", pin
        pinned_versions[canonicalize_name(pin.name)] = specifier.version
    build_requirements = tomllib.loads((repository_root / "pyproject.toml").read_text("utf-8"))["build-system"][
        "requires"
    ]
    for requirement in [
        *read_requirements(repository_root, excluded_extras={"reference"}),
        *map(Requirement, build_requirements),
    ]:
        version = pinned_versions.get(canonicalize_name(requirement.name))
        assert version and version in requirement.specifier, f"Regenerate constraints.txt: {requirement} has {version}"


def test_readmes_have_the_same_pinned_install_commands(repository_root):
    english_commands, chinese_commands = (
        re.findall(r"^pip install uv .*", (repository_root / name).read_text("utf-8"), re.MULTILINE)
        for name in ("README.md", "README.zh.md")
    )
    assert english_commands == chinese_commands
    assert ["-c constraints.txt" in command for command in english_commands] == [True, True]


@pytest.mark.parametrize(("options", "exit_status"), [([], 0), (["--fail-on-skip"], 1)])
def test_missing_program_skips_and_fails_only_with_fail_on_skip(
    repository_root, run_python, tmp_path, options, exit_status
):
    test_id = "tests/serving/test_page.py::test_page_renders_markup_as_text"
    result = run_python(
        "-m",
        "pytest",
        test_id,
        *options,
        env={"PATH": str(tmp_path), "PYTEST_ADDOPTS": ""},
        cwd=repository_root,
        check=False,
    )
    assert result.returncode == exit_status, result.stdout
    assert "not on PATH: chromium" in result.stdout
