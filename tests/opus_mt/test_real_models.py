"""The two released models, from the hub or its cache, or from the directories of those names in $OPUS_MT.

Needs the extra `reference` and 620 MB of downloads, and runs only when named: pytest tests/opus_mt
"""

import os
from pathlib import Path

import pytest

from keras_nmt import Translator
from keras_nmt.evaluation.metrics import compute_corpus_scores
from keras_nmt.interop.opus.importer import import_marian
from tests.reference.comparison import ModelComparison


@pytest.fixture(scope="module", params=["opus-mt-zh-en", "opus-mt-en-zh"])
def comparison(request, tmp_path_factory):
    local_directory = os.environ.get("OPUS_MT")
    name = str(Path(local_directory, request.param)) if local_directory else f"Helsinki-NLP/{request.param}"
    return ModelComparison(name, import_marian(name, tmp_path_factory.mktemp("imported")))


def test_token_ids_are_equal(comparison, starter_pairs):
    actual, expected = comparison.encode_pairs(starter_pairs)
    assert actual == expected


def test_logits_match(comparison, starter_pairs):
    # Trained logits are larger than random ones, and these files may hold their position tables rounded.
    assert comparison.compute_max_logit_error(starter_pairs[::200]) < 1e-2


def test_greedy_output_is_identical(comparison, starter_pairs):
    actual, expected = comparison.decode_greedy(starter_pairs[::100])
    assert actual == expected


@pytest.mark.parametrize("engine", ["keras", "ct2"])
def test_bleu_exceeds_20(comparison, starter_pairs, engine):
    sources, references = comparison.split_pairs(starter_pairs[::25])
    translations = Translator.load(comparison.imported_model.path, engine).translate(sources)
    assert compute_corpus_scores(translations, references, comparison.target_language).bleu > 20


def test_most_placeholders_are_copied_without_repair(comparison):
    pairs = [
        ("请打开\ufdd0。", "Please open \ufdd0."),
        ("\ufdd0比\ufdd1快得多。", "\ufdd0 is much faster than \ufdd1."),
        ("我昨天给\ufdd0写了一封信。", "I wrote a letter to \ufdd0 yesterday."),
        ("\ufdd0的价格上涨了。", "The price of \ufdd0 has risen."),
        ("我们用\ufdd0来训练模型。", "We use \ufdd0 to train the model."),
    ]
    outputs = map(
        comparison.imported_model.dictionaries[comparison.target_language].decode, comparison.decode_greedy(pairs)[0]
    )
    assert sum(output.count("\ufdd0") == 1 for output in outputs) >= 4
