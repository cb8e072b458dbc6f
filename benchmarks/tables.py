"""Markdown tables of measurements and of their targets."""

import operator
from collections.abc import Iterable, Sequence
from typing import NamedTuple

COMPARISONS = {"≥": operator.ge, "≤": operator.le, "<": operator.lt}


class Target(NamedTuple):
    name: str
    measured_value: float
    comparison: str
    limit: float


def format_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def format_target_table(targets: Iterable[Target]) -> str:
    rows = [
        (name, f"{value:.2f}", f"{comparison} {limit:g}", "yes" if COMPARISONS[comparison](value, limit) else "**no**")
        for name, value, comparison, limit in targets
    ]
    return format_table(("Figure", "Measured", "Target", "Met"), rows)
