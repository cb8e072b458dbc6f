"""Write docs/configuration.md from the config classes. A test checks that it is up to date."""

from pathlib import Path
from typing import Literal, get_args, get_origin

import yaml

from keras_nmt.config import Config
from keras_nmt.config.schema import ConfigSection

PAGE = Path(__file__).parent.parent / "docs/configuration.md"
_INTRODUCTION = """# Configuration

`train --config FILE` takes these settings as YAML, as in [`configs/example.yaml`](../configs/example.yaml). A preset
comes first, then the file, then flags. An unknown key is refused. A *fitted* setting that you leave out is chosen from
the corpus and the length of the run, as [Training](training.md) describes. The model directory's `config.yaml` has
the values used.

This page is made by `python tools/config_reference.py`.
"""
_TABLE_HEADER = "| Key | Default, other choices | Meaning |\n|---|---|---|\n"


def format_section(title: str, section: type[ConfigSection]) -> str:
    """Format the fields of `section` as a Markdown table under the heading `title`."""
    rows = []
    for name, field in section.model_fields.items():
        if not isinstance(field.default, ConfigSection):
            default = yaml.safe_dump([field.default], default_flow_style=True).strip()[1:-1]
            choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
            other_choices = "".join(f", `{choice}`" for choice in choices if choice != field.default)
            rows.append(f"| `{name}` | `{default}`{other_choices} | {' '.join(field.description.split())} |\n")
    return f"\n## {title}\n\n{section.__doc__}\n\n{_TABLE_HEADER}{''.join(rows)}"


def format_reference() -> str:
    """Return the Markdown of the whole page."""
    sections = {name: type(value) for name, value in Config() if isinstance(value, ConfigSection)}
    return (
        _INTRODUCTION
        + format_section("Top level", Config)
        + "".join(format_section(f"`{name}`", section) for name, section in sections.items())
    )


if __name__ == "__main__":
    PAGE.write_bytes(format_reference().encode())
