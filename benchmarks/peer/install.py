"""The peer's virtual environment."""

import shutil
import sys
from pathlib import Path

from processes import log_progress, run_process

REQUIREMENTS = Path(__file__).with_name("requirements.txt")


def get_peer_python(work_directory: Path) -> Path:
    """Return the peer's interpreter, which is installed under `work_directory` on first use."""
    venv_directory = (
        work_directory / "peer-venv"
    ).resolve()  # may be a link, to share one install between work directories
    python = venv_directory / "bin" / "python"
    installed_requirements = (
        venv_directory / REQUIREMENTS.name
    )  # copied last, so that an interrupted install is repeated
    if not installed_requirements.exists() or installed_requirements.read_bytes() != REQUIREMENTS.read_bytes():
        base_python = sys.executable if sys.version_info[:2] == (3, 11) else shutil.which("python3.11")
        if base_python is None:
            sys.exit("OpenNMT-tf does not install on Python 3.12 or later. Put python3.11 on the PATH.")
        log_progress(f"Installing OpenNMT-tf into {venv_directory}")
        run_process(base_python, "-m", "venv", venv_directory)
        run_process(python, "-m", "pip", "install", "--quiet", "--requirement", REQUIREMENTS)
        shutil.copyfile(REQUIREMENTS, installed_requirements)
    return python
