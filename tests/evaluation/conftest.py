import random

import pytest

from keras_nmt.evaluation.metrics import SystemOutput


@pytest.fixture(scope="session")
def make_noisy_output(starter_pairs):
    """A factory of translations: the references, with a fraction of the words deleted, duplicated or uppercased."""

    def make_output(target_language, noise_rate, seed=0, **options):
        generator = random.Random(seed)
        chinese, english = map(list, zip(*starter_pairs[::20], strict=True))
        sources, references = (english, chinese) if target_language == "zh" else (chinese, english)

        def corrupt_word(word):
            return generator.choice([[], [word, word], [word.upper()]]) if generator.random() < noise_rate else [word]

        def corrupt_text(text):
            separator, words = ("", text) if target_language == "zh" else (" ", text.split())
            return separator.join(noisy_word for word in words for noisy_word in corrupt_word(word))

        return SystemOutput(target_language, sources, list(map(corrupt_text, references)), [references], **options)

    return make_output
