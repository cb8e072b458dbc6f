"""Plain-text tables for a terminal."""

from collections.abc import Container, Sequence

from tabulate import tabulate


def format_table(rows: Sequence[Sequence[str]], numeric_columns: Container[int] = ()) -> str:
    """Align `rows`, right-justifying the indices in `numeric_columns`. No cell wraps, so a signature stays copyable."""
    if not rows:
        return ""
    alignments = ["right" if index in numeric_columns else "left" for index in range(len(rows[0]))]
    return tabulate(rows, tablefmt="plain", colalign=alignments, disable_numparse=True)
