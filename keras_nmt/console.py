"""Progress bars on stderr, and shell commands formatted for messages."""

import os
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any


def format_shell_command(*arguments: object) -> str:
    """Quote `arguments` for this system's shell. Windows' cmd does not interpret single quotes."""
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)([str(argument) for argument in arguments])


def format_cli_command(command: str, *arguments: object) -> str:
    """Format `command` with this process's launcher: a wheel has no train.py, and a clone may have no keras-nmt."""
    is_script = Path(sys.argv[0]).name in ("train.py", "translate.py")
    launcher = ("python", Path(sys.argv[0]).with_name(f"{command}.py")) if is_script else ("keras-nmt", command)
    return format_shell_command(*launcher, *arguments)


def create_progress_bar(*extra_columns: Any) -> Any:
    """Create a transient `rich` progress bar, which is disabled unless stderr is a terminal."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn

    console = Console(stderr=True)
    columns: tuple[Any, ...] = ("{task.description}", BarColumn(), TaskProgressColumn(), *extra_columns)
    return Progress(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=2,
        disable=not console.is_terminal,
    )
