"""Reading sentence pairs and scoring against them, in the same way in both environments."""

from collections.abc import Callable
from pathlib import Path

import sacrebleu

TranslateFunction = Callable[[list[str]], list[str]]  # translates Chinese sentences into English


def read_pairs(path: Path) -> tuple[list[str], list[str]]:
    """Return the Chinese and English columns of a tab-separated file."""
    with path.open(encoding="utf-8-sig") as lines:
        rows = [line.rstrip("\n").split("\t") for line in lines if line.strip()]
    return [row[0] for row in rows], [row[1] for row in rows]


def compute_scores(translations: list[str], references: list[str]) -> dict[str, float | str]:
    """Return case-sensitive BLEU and chrF of detokenized English, with the BLEU signature."""
    bleu = sacrebleu.BLEU()
    return {
        "bleu": bleu.corpus_score(translations, [references]).score,
        "chrf": sacrebleu.CHRF().corpus_score(translations, [references]).score,
        "signature": str(bleu.get_signature()),
    }
