"""Checks for the optional dependencies of some commands."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from keras_nmt.errors import UserError

_PACKAGE_DIRECTORY = Path(__file__).parent


def require_extra(extra: str, *modules: str) -> None:
    """Raise UserError, with the command that installs `extra`, if any of `modules` is not importable."""
    if missing_modules := [module for module in modules if find_spec(module) is None]:
        raise UserError(f"This needs {', '.join(missing_modules)}. To install: {_format_install_command(extra)}")


def _format_install_command(extra: str) -> str:
    """keras-nmt is on no package index, so pip resolves that name only where the package is already installed."""
    is_clone = not (_PACKAGE_DIRECTORY / "pretrained").is_dir()
    requirement = f'-e "{_PACKAGE_DIRECTORY.parent}[{extra}]"' if is_clone else f'"keras-nmt[{extra}]"'
    return f"{subprocess.list2cmdline([sys.executable])} -m pip install {requirement}"  # quoted for sh and cmd
