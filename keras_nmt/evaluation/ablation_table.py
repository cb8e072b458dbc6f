"""The table that `ablate` writes and the report reads."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from keras_nmt.errors import UserError
from keras_nmt.files import write_atomically, write_table

_JSON_FILENAME, _TSV_FILENAME = "ablation.json", "ablation.tsv"


class AblationRow(BaseModel):
    """The scores of one run, direction and decoding variant. The field names are keys of ablation.json."""

    settings: dict[str, str]  # only the keys that the grid varies
    direction: str
    parameters: int
    steps: int
    bleu: float
    bleu_margin: float  # half the width of the 95% interval
    chrf: float
    sentences_per_second: float
    model: str  # the model directory, relative to the table's directory


class AblationTable(BaseModel):
    """The content of ablation.json."""

    format_version: Literal[1] = 1
    split: Literal["dev", "test"]
    sentences: int
    budget: dict[str, int | float]  # of each training: minutes, steps or epochs
    signatures: dict[str, str]  # BLEU's, for each direction
    rows: list[AblationRow]

    @property
    def varied_keys(self) -> list[str]:
        return list(dict.fromkeys(key for row in self.rows for key in row.settings))

    def get_header(self) -> list[str]:
        return [*self.varied_keys, "direction", "parameters", "steps", "BLEU", "±", "chrF", "sentences/s"]

    def format_cells(self, thousands_separator: str = ",") -> list[list[str]]:
        varied_keys = self.varied_keys
        return [
            [
                *(row.settings.get(key, "") for key in varied_keys),
                row.direction,
                *(f"{count:{thousands_separator}d}" for count in (row.parameters, row.steps)),
                *(f"{value:.1f}" for value in (row.bleu, row.bleu_margin, row.chrf)),
                f"{row.sentences_per_second:{thousands_separator}.0f}",
            ]
            for row in self.rows
        ]

    def save(self, directory: Path) -> None:
        with write_atomically(directory / _JSON_FILENAME) as temporary_path:
            temporary_path.write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")
        rows = (
            [*row_cells, row.model]
            for row_cells, row in zip(self.format_cells(thousands_separator=""), self.rows, strict=True)
        )
        with write_atomically(directory / _TSV_FILENAME) as temporary_path:
            write_table(temporary_path, [*self.get_header(), "model"], rows)


def read_ablation(path: str | Path) -> AblationTable:
    """Read the table at `path`: `ablate`'s output directory or either table in it. Raises UserError if invalid."""
    path = Path(path)
    json_path = path / _JSON_FILENAME if path.is_dir() else path.with_suffix(".json")
    try:
        return AblationTable.model_validate_json(json_path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    except FileNotFoundError, ValidationError:
        raise UserError(
            f"{json_path} is not a table from `keras-nmt ablate`. Pass that command's output directory."
        ) from None


def remove_ablation(directory: Path) -> None:
    for filename in (_JSON_FILENAME, _TSV_FILENAME):
        (directory / filename).unlink(missing_ok=True)
