import json
import random
import re
from itertools import islice

import numpy as np
import pytest

from keras_nmt.config import DataConfig, build_config
from keras_nmt.data.batching import BucketBatcher
from keras_nmt.data.corpus import load_corpus
from keras_nmt.data.corpus_filter import CorpusFilter
from keras_nmt.data.parallel import WorkerPool
from keras_nmt.data.placeholder_pairs import generate_placeholder_pairs
from keras_nmt.data.preprocessing import encode_corpus
from keras_nmt.data.ragged_array import RaggedArray, pad_sequences
from keras_nmt.data.readers import Pair
from keras_nmt.data.storage import PairFile
from keras_nmt.text.placeholders import PLACEHOLDERS
from keras_nmt.text.vocabulary import DEFAULT_SPECIAL_IDS


@pytest.mark.parametrize(
    ("rule", "zh", "en"),
    [
        ("empty", " \u200b", "Hello."),
        ("duplicate", "這是書。", "This is  a book."),
        ("too_long", "走" * 200, "Go on. " * 90),
        ("too_long", "走", "a" * 100_000),
        ("lopsided", "好", "It is not at all easy to write a long letter in English."),
        ("garbled", "这是\ufffd。", "This is it."),
        ("garbled", "这是它。", "Itâ€™s this."),
        ("garbled", "这是\ud83d。", "This is it."),
        ("html", "<b>你好</b>", "Hello"),
        ("html", "猫和狗", "Cats &amp; dogs"),
        ("wrong_language", "Not translated.", "Not translated."),
        (None, "如果a<b且c>d", "If a<b and c>d"),
        (None, "嗨", "Hi there, you."),
    ],
)
def test_corpus_filter_applies_each_cleaning_rule(tmp_path, rule, zh, en):
    pairs = [Pair("这是书。", "This is a book.", "f", 1), Pair(zh, en, "f", 2)]
    corpus_filter = CorpusFilter(pairs, DataConfig(), tmp_path / "pairs.tsv", tmp_path)
    assert list(corpus_filter.iterate_excluded()) == ([(rule, pairs[1])] if rule else [])
    assert corpus_filter.get_indices("train").tolist() == ([0] if rule else [0, 1])


def test_load_corpus_splits_share_no_sentence(tmp_path):
    path = tmp_path / "many-to-many.tsv"
    path.write_text("".join(f"第{index // 2}句。\tSentence {index // 3}.\n" for index in range(3000)), "utf-8")
    corpus = load_corpus(DataConfig(train=[str(path)]))
    train, dev, test = (
        {text for pair in split for text in pair[:2]} for split in (corpus.train, corpus.dev, corpus.test)
    )
    assert len(corpus.dev) == len(corpus.test) == 80  # 4% of 2,000 distinct pairs
    assert not (train & dev or train & test or dev & test)
    assert len(corpus.train) + 160 + len(corpus.dropped) == 3000


def test_load_corpus_drops_and_counts_dev_overlap(tmp_path):
    (tmp_path / "train.tsv").write_text("這是書。\tThis is a book.\n嗨。\tHELLO!\n再见。\tBye.\n", "utf-8")
    (tmp_path / "dev.tsv").write_text("这是书\tIt's a book.\n你好。\tHello.\n", "utf-8")
    corpus = load_corpus(DataConfig(train=[str(tmp_path / "train.tsv")], dev=[str(tmp_path / "dev.tsv")]))
    assert [pair.en for pair in corpus.train] == ["Bye."]
    assert corpus.get_counts()["dropped"]["held_out"] == 2


@pytest.fixture(scope="module")
def ids():
    random_state = np.random.default_rng(0)
    lengths = random_state.integers(1, 101, 6000)
    return {
        "zh": RaggedArray.from_lists([[5 + row] * length for row, length in enumerate(lengths)]),
        "en": RaggedArray.from_lists([[5 + row] * (length + row % 3) for row, length in enumerate(lengths)]),
    }


@pytest.mark.parametrize("use_fixed_shapes", [False, True])
def test_batcher_epoch_yields_each_example_once_within_token_budget(ids, use_fixed_shapes):
    batcher = BucketBatcher(ids, ["en", "zh"], DEFAULT_SPECIAL_IDS, 1000, use_fixed_shapes)
    batches = list(batcher.iterate_epoch())
    rows = [row for batch in batches for row in zip(*batch, strict=True) if row[0][0]]
    assert sorted((source[0], target[0]) for source, target, _ in rows) == [
        (5 + row, start) for row in range(6000) for start in sorted(DEFAULT_SPECIAL_IDS.start.values())
    ]
    for source, target, labels in rows[::50]:
        length = np.count_nonzero(labels)
        assert labels[0] == source[0]
        assert labels[length - 1] == DEFAULT_SPECIAL_IDS.end
        assert target[1:].tolist() == [*labels[: length - 1], *[0] * (len(labels) - length)]
    assert max(batch.source.size + batch.labels.size for batch in batches) <= 2000
    if use_fixed_shapes:  # XLA compiles once for each shape
        assert len({(batch.source.shape, batch.labels.shape) for batch in batches}) <= 6
    else:
        assert np.mean([np.mean(batch.labels > 0) for batch in batches]) > 0.9


def test_batcher_skip_resumes_at_same_batch_in_later_epoch(ids):
    batcher = BucketBatcher(ids, ["en"], DEFAULT_SPECIAL_IDS, 20_000)
    np.testing.assert_array_equal(
        next(batcher.iterate_batches(7, skip=40)).source, next(islice(batcher.iterate_batches(7), 40, None)).source
    )


def test_expand_ids_replaces_each_id_by_table_row():
    table = RaggedArray.from_lists([[7], [], [8, 9]])
    expanded = RaggedArray.from_lists([[2, 0], [], [1, 2], [1]]).expand_ids(table)
    assert list(expanded) == [[8, 9, 7], [], [8, 9], []]
    assert pad_sequences(list(expanded.add_prefix([5, 6]))[1:], DEFAULT_SPECIAL_IDS).tolist() == [
        [5, 6, 2, 0, 0],
        [5, 6, 8, 9, 2],
        [5, 6, 2, 0, 0],
    ]


def test_placeholder_pairs_replace_aligned_words(tmp_path):
    nouns = {"猫": "cat", "狗": "dog", "学校": "school", "咖啡": "coffee", "书": "book", "茶": "tea"}
    verbs = {"看见": "see", "喜欢": "like", "需要": "need", "想念": "miss", "讨厌": "hate", "知道": "know"}
    pairs = [
        (f"我{zh_verb}{zh_noun}。", f"I {en_verb} the {en}.")
        for zh_noun, en in nouns.items()
        for zh_verb, en_verb in verbs.items()
    ] * 5
    generated_pairs = list(
        generate_placeholder_pairs(PairFile.write(tmp_path / "a", pairs), 40, random.Random(0), WorkerPool(), tmp_path)
    )
    assert len(generated_pairs) == 40
    for zh, en in generated_pairs:
        assert re.findall(f"[{PLACEHOLDERS}]", zh) == re.findall(f"[{PLACEHOLDERS}]", en) != []
        assert all((word in zh) == (translation in en) for word, translation in (nouns | verbs).items())


def test_bpe_dropout_copies_encode_same_text_in_more_tokens(small_corpus):
    data = {
        "train": [str(small_corpus)],
        "bpe_dropout_copies": 1,
        "placeholder_share": 0,
        "unpunctuated_share": 0,
    }
    config = build_config({"data": data})
    encoded_corpus = encode_corpus(load_corpus(config.data), config)
    english = encoded_corpus.ids["en"]
    texts = [encoded_corpus.dictionaries.en.decode(row) for row in english]
    half = len(english) // 2
    assert texts[:half] == texts[half:]
    assert english.lengths[half:].sum() > english.lengths[:half].sum()


def test_encoded_corpus_is_cached_by_content_and_settings(small_corpus, monkeypatch):
    config = build_config({"data": {"train": [str(small_corpus)]}})
    corpus = load_corpus(config.data)
    original = encode_corpus(corpus, config)
    with_fewer_merges = encode_corpus(corpus, build_config(config.model_dump(), {"text": {"english_merges": 5}}))
    assert len(with_fewer_merges.dictionaries.en.vocabulary) < len(original.dictionaries.en.vocabulary)
    monkeypatch.delattr("keras_nmt.data.corpus.CorpusFilter")
    monkeypatch.delattr("keras_nmt.data.preprocessing.CorpusPreprocessor")
    for existing_dictionaries in (None, original.dictionaries):  # a repeated run, and a resumed run
        cached_ids = encode_corpus(load_corpus(config.data), config, existing_dictionaries).ids["en"].ids
        assert isinstance(cached_ids.base, np.memmap)
        np.testing.assert_array_equal(cached_ids, original.ids["en"].ids)


def test_prepare_writes_every_stage_and_traces_dropped_pairs(run_cli, tmp_path):
    (tmp_path / "a.en").write_text("Hello.\n\nThank you.\n=1+1\n", "utf-8")
    (tmp_path / "a.zh").write_text("你好。\n空的\n謝謝。\n=1+1\n", "utf-8")
    output_directory = tmp_path / "dicts"
    counts = json.loads(
        run_cli("prepare", "--data", tmp_path / "a.en", tmp_path / "a.zh", "--out", output_directory, "--json").out
    )
    assert (counts["read"], counts["kept"], counts["dropped"]["empty"]) == (4, 2, 1)

    def read_lines(name):
        return (output_directory / name).read_text("utf-8").splitlines()

    assert read_lines("cleaned.train.tsv") == ["你好。\tHello.", "谢谢。\tThank you."]
    assert read_lines("tokenised.en.txt") == ["▁hello .", "▁thank ▁you ."]
    assert read_lines("bpe.zh.txt") == ["你 好 。", "谢 谢 。"]
    assert "谢\t2" in read_lines("word-counts.zh.tsv")
    assert [row.split("\t")[::2] for row in read_lines("dropped.tsv")[1:]] == [
        ["empty", "2", ""],
        ["wrong_language", "4", "'=1+1"],
    ]


@pytest.mark.parametrize("encoding_name", ["gbk", "utf-16"])
def test_prepare_requires_encoding_flag_for_non_utf8_files(run_cli, run_cli_expecting_error, tmp_path, encoding_name):
    path = tmp_path / "corpus.tsv"
    path.write_text("你好。\tHello.\n", encoding_name)
    command = ("prepare", "--data", path, "--out", tmp_path / "dicts")
    assert re.search(r"corpus\.tsv.*--encoding", run_cli_expecting_error(*command))
    run_cli(*command, "--encoding", encoding_name)
    assert (tmp_path / "dicts/cleaned.train.tsv").read_text("utf-8") == "你好。\tHello.\n"


def test_train_rejects_misaligned_files_before_creating_output(run_cli_expecting_error, tmp_path):
    (tmp_path / "a.zh").write_text("一\n二\n三\n", "utf-8")
    (tmp_path / "a.en").write_text("One\nTwo\n", "utf-8")
    message = run_cli_expecting_error(
        "train", "--data", tmp_path / "a.zh", tmp_path / "a.en", "--out", tmp_path / "run"
    )
    assert all(part in message.replace(str(tmp_path), "") for part in ("a.zh", "a.en", "3", "2"))
    assert not (tmp_path / "run").exists()
