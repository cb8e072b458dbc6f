import re

import numpy as np
import pytest

from keras_nmt.config import build_config
from keras_nmt.data.augmentation.augmenter import Augmenter
from keras_nmt.data.batching import BucketBatcher
from keras_nmt.data.preprocessing import EncodedCorpus
from keras_nmt.data.ragged_array import RaggedArray
from keras_nmt.models.model_directory import ModelDirectory
from keras_nmt.text.placeholders import PLACEHOLDERS

PLACEHOLDER = PLACEHOLDERS[0]
COPY_COUNT = 200


def encode_pairs(pairs, dictionaries):
    sides = zip(("zh", "en"), zip(*pairs, strict=True), strict=True)
    return {
        language: RaggedArray.from_lists(list(map(dictionaries[language].encode, texts))) for language, texts in sides
    }


@pytest.fixture(scope="module")
def encoded_corpus(starter_pairs):
    dictionaries = ModelDirectory.open().dictionaries
    return EncodedCorpus(dictionaries, encode_pairs(starter_pairs, dictionaries))


@pytest.fixture
def augment_pair(encoded_corpus):
    """Return a function that augments copies of a pair in a two-way batch, and decodes the sources by language."""
    dictionaries, special_ids = encoded_corpus.dictionaries, encoded_corpus.dictionaries.special

    def run_augmenter(pair, thesaurus=None, embeddings=None, step=0, use_fixed_shapes=False, **augment_settings):
        config = build_config({"augment": augment_settings})
        ids = encode_pairs([pair] * COPY_COUNT, dictionaries)
        batch = BucketBatcher(ids, config.targets, special_ids, 1000).build_batch(np.arange(2 * COPY_COUNT))
        original_source = batch.source.copy()
        (augmented,) = Augmenter(config, encoded_corpus, thesaurus, lambda: embeddings, use_fixed_shapes)([batch], step)
        assert augmented.target is batch.target and augmented.labels is batch.labels
        np.testing.assert_array_equal(batch.source, original_source)
        assert not use_fixed_shapes or augmented.source.shape == batch.source.shape
        for row in augmented.source.tolist():
            end = row.index(special_ids.end)
            assert special_ids.pad not in row[:end] and set(row[end + 1 :]) <= {special_ids.pad}
        chinese, english = np.split(augmented.source, 2)
        return list(map(dictionaries.zh.decode, chinese)), list(map(dictionaries.en.decode, english))

    return run_augmenter


def test_augmenter_is_identity_by_default(augment_pair):
    assert augment_pair(("你好。", "Hello.")) == (["你好。"] * COPY_COUNT, ["Hello."] * COPY_COUNT)


def test_deletion_matches_rate_and_resamples_each_step(augment_pair):
    pair = ("我们明天去图书馆看书。", "We will go to the library tomorrow.")
    chinese, english = augment_pair(pair, deletion=0.2)
    assert sum(map(len, chinese)) / (COPY_COUNT * len(pair[0])) == pytest.approx(0.8, abs=0.03)
    assert all(re.fullmatch("?".join(pair[0]) + "?", text) for text in chinese)
    assert augment_pair(pair, deletion=0.2) == (chinese, english) != augment_pair(pair, deletion=0.2, step=1)


def test_deletion_keeps_placeholders_numbers_and_one_text_token(augment_pair):
    chinese, english = augment_pair((f"{PLACEHOLDER}要3.5元", f"It is 3.5 at {PLACEHOLDER} now"), deletion=0.9)
    assert set(chinese) == {f"{PLACEHOLDER}要3.5元", f"{PLACEHOLDER}3.5元", f"{PLACEHOLDER}要3.5"}
    assert all("3.5" in text and f" {PLACEHOLDER}" in text for text in english)


def test_thesaurus_synonyms_replace_whole_words_of_any_length(augment_pair):
    thesaurus = {"高兴": ["开心", "兴高采烈"], "图书": ["书籍"], "图书馆": ["书库"], "很": ["挺"], "car": ["motor car"]}
    thesaurus |= {"don": ["wear"], "happy": ["glad", "𐍈", "2 happy"]}
    pair = ("我在图书馆很高兴。", "I don't carpool, and my car is always so very happy.")
    chinese, english = augment_pair(pair, thesaurus, synonyms=0.5)
    assert set(chinese) == {
        f"我在{first_word}很{second_word}。"
        for first_word in ("图书馆", "书库")
        for second_word in ("高兴", "开心", "兴高采烈")
    }
    assert sum("书库" in text for text in chinese) / COPY_COUNT == pytest.approx(0.5, abs=0.1)
    assert set(english) == {
        f"I don't carpool, and my {first_word} is always so very {second_word}."
        for first_word in ("car", "motor car")
        for second_word in ("happy", "glad")
    }


def test_fixed_shapes_skip_synonyms_that_exceed_batch_width(augment_pair):
    chinese, _ = augment_pair(("他们都很高兴", "Hi"), {"高兴": ["兴高采烈", "乐"]}, use_fixed_shapes=True, synonyms=0.9)
    assert set(chinese) == {"他们都很高兴", "他们都很乐"}


def test_embedding_synonyms_replace_words_by_nearest_neighbors(augment_pair, encoded_corpus):
    ids = encoded_corpus.dictionaries.zh.vocabulary | encoded_corpus.dictionaries.en.vocabulary
    embedding_table = np.random.default_rng(0).normal(
        size=(encoded_corpus.dictionaries.get_embedding_row_count("en"), 256)
    )
    pair = ("我有3只猫", "I have 3 books")
    # Untrained embeddings have no close neighbors.
    assert augment_pair(pair, embeddings=embedding_table, synonyms=0.5) == (
        [pair[0]] * COPY_COUNT,
        [pair[1]] * COPY_COUNT,
    )
    for word, neighbor in (("猫", "狗"), ("▁books", "▁apples"), ("3", "4"), ("我", "你")):
        embedding_table[ids[neighbor]] += 2 * embedding_table[ids[word]]
    chinese, english = augment_pair(pair, embeddings=embedding_table, synonyms=0.5)
    assert (set(chinese), set(english)) == ({"我有3只猫", "我有3只狗"}, {"I have 3 books", "I have 3 apples"})
    assert chinese.count("我有3只狗") / COPY_COUNT == pytest.approx(0.5, abs=0.1)


def test_batcher_uses_synthetic_pairs_only_for_their_target_language(encoded_corpus):
    dictionaries, special_ids = encoded_corpus.dictionaries, encoded_corpus.dictionaries.special
    real_ids, synthetic_ids = (encode_pairs([pair], dictionaries) for pair in [("茶", "Tea"), ("猫", "Cat")])
    batches = BucketBatcher(real_ids, ["en", "zh"], special_ids, 100, synthetic={"en": synthetic_ids}).iterate_epoch()
    language = {index: language for language, index in special_ids.start.items()}
    label_texts = [
        dictionaries[language[target[0]]].decode(labels)
        for batch in batches
        for target, labels in zip(batch.target, batch.labels, strict=True)
    ]
    assert sorted(label_texts) == ["Cat", "Tea", "茶"]
