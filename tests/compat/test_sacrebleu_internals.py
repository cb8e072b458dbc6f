import numpy as np
import pytest
from sacrebleu.metrics import BLEU, CHRF, TER, lib_ter

from keras_nmt.compat import sacrebleu_internals

TRANSLATIONS = ["the cat sat on a mat today", "green tea I like very much"]
REFERENCES = [["the cat sat on the mat today", "I like green tea very much"]]


@pytest.mark.parametrize(("owner", "name"), sacrebleu_internals.REQUIRED_ATTRIBUTES)
def test_missing_attribute_raises_import_error(monkeypatch, owner, name):
    monkeypatch.setattr(sacrebleu_internals, "REQUIRED_ATTRIBUTES", [(owner, name)])
    sacrebleu_internals.check_required_attributes()
    monkeypatch.setattr(sacrebleu_internals, "REQUIRED_ATTRIBUTES", [(owner, f"{name}_removed")])
    with pytest.raises(ImportError, match=f"{name}_removed"):
        sacrebleu_internals.check_required_attributes()


@pytest.mark.parametrize("metric_class", [BLEU, CHRF, TER])
def test_summed_sentence_statistics_give_the_corpus_score(metric_class):
    metric = metric_class()
    statistics = sacrebleu_internals.extract_sentence_statistics(metric, TRANSLATIONS, REFERENCES)
    actual = sacrebleu_internals.compute_score_from_statistics(metric, np.sum(statistics, axis=0).tolist())
    assert actual == pytest.approx(metric.corpus_score(TRANSLATIONS, REFERENCES).score)


def test_find_best_shift_moves_a_phrase_to_its_reference_position():
    words, reference = TRANSLATIONS[1].split(), REFERENCES[0][1].split()
    edit_distance = sacrebleu_internals.create_banded_edit_distance(reference)
    gain, shifted_words, candidate_count = sacrebleu_internals.find_best_shift(words, reference, edit_distance, 0)
    assert (gain, shifted_words) == (4, reference)
    assert 0 < candidate_count < sacrebleu_internals.MAX_SHIFT_CANDIDATES


def test_ter_calls_the_overridden_edit_count():
    class DoubledTER(sacrebleu_internals.CustomEditCountTER):
        def count_edits(self, words, reference):
            return 2 * lib_ter.translation_edit_rate(words, reference)[0]

    expected = 2 * TER().corpus_score(TRANSLATIONS, REFERENCES).score
    assert DoubledTER().corpus_score(TRANSLATIONS, REFERENCES).score == pytest.approx(expected)
