import json
import marshal
import os
import pickle
from collections import Counter
from itertools import chain

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_nmt import UserError
from keras_nmt.config import build_config
from keras_nmt.data.preprocessing import create_empty_dictionaries, learn_tokens, split_words
from keras_nmt.text.bpe_tokenizer import MergeTable
from keras_nmt.text.casing import Casing
from keras_nmt.text.dictionaries import MANIFEST_FILE, Dictionaries, read_manifest
from keras_nmt.text.normalise import normalise
from keras_nmt.text.pretokenizers import split_chinese_words
from keras_nmt.text.vocabulary import (
    FIRST_TEXT_ID,
    RESERVED_TOKENS,
    build_base_vocabulary,
    extend_vocabulary,
    unpickle_vocabulary,
)

EDGE_CASES = [
    "Tom's R&D [draft]",
    "10:30 in C++",
    "“It’s late.”",
    "a@@ b",
    "<pad> and </s> and <2en> and </w>",
    "10² …… （好）",
    "a▁b ▁ DOTMULTI x... y",
    'the "Cat" sat , didn\'t it ?',
    "iPhone e.g. U.S. 3.5",
    "请update一下 the README。",
    "see \ufdd0, then (\ufdd1)",
]
FRAGMENTS = [
    *"abTI @<>&'\".,!?-:/▁²…（），。“’好我的1 \t\u2028\u200bé",
    "the ",
    "Tom",
    "</s>",
    "@@",
    "這個",
    "\ufdd0",
]


def train_dictionaries(pairs, **text_settings):
    config = build_config({"text": text_settings})
    initial_dictionaries = create_empty_dictionaries(pairs, config)
    word_counts = {
        language: Counter(chain.from_iterable(words))
        for language, words in split_words(pairs, initial_dictionaries).items()
    }
    return learn_tokens(initial_dictionaries, word_counts, config)


@pytest.fixture(scope="module", params=["characters", "jieba"])
def dictionaries(request, starter_pairs):
    extra_pairs = [
        (normalise(text, "zh"), normalise(text, "en"))
        for text in EDGE_CASES + FRAGMENTS + ["，。？！：；（）“”AB", "a!?:;,.b"]
    ]
    return train_dictionaries(starter_pairs[:600] + extra_pairs, chinese=request.param)


def assert_round_trip(tokenizer, text):
    normalized_text = normalise(text, tokenizer.language)
    token_ids = tokenizer.encode(normalized_text)
    assert min(token_ids, default=FIRST_TEXT_ID) >= FIRST_TEXT_ID  # input text never encodes to a control token
    assert tokenizer.decode(token_ids) == normalized_text


@pytest.mark.parametrize("language", ["zh", "en"])
@pytest.mark.parametrize("text", EDGE_CASES)
def test_edge_cases_round_trip(dictionaries, language, text):
    assert_round_trip(dictionaries[language], text)


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=14).map("".join), st.sampled_from(["zh", "en"]))
def test_random_fragments_round_trip(dictionaries, text, language):
    assert_round_trip(dictionaries[language], text)


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("zh", "10²……（好）", "10²……（好）"),
        ("zh", "這個問題很難", "这个问题很难"),
        ("zh", "妳看著甚麼著名的書", "你看着什么著名的书"),
        ("zh", "你 好 , 世界 !", "你好，世界！"),
        ("zh", '他说:"好(吗)".', "他说：“好（吗）”。"),
        ("zh", "ＡＢＣ共1,234.5元,10:30到", "ABC共1,234.5元，10:30到"),
        ("en", "\ufeff“It’s\xa0 late.”\u200b ", '"It\'s late."'),
        ("en", "cafe\u0301 at 10:30, C++", "café at 10:30, C++"),
    ],
)
def test_normalise_returns_canonical_text(language, text, expected):
    assert normalise(text, language) == expected


def test_chinese_pretokenizer_splits_words_or_characters(dictionaries):
    words = dictionaries.zh.split_words("我们喜欢学校")
    assert words == (["我们", "喜欢", "学校"] if dictionaries.zh.pretokenizer_name == "jieba" else list("我们喜欢学校"))


def test_word_id_is_independent_of_sentence_position(dictionaries):
    assert dictionaries.en.encode("The cat")[0] == dictionaries.en.encode("I see the cat")[-2]


@pytest.mark.parametrize(
    ("raw_text", "expected"),
    [
        ("PLEASE CLOSE THE DOOR", "Please close the door"),
        ("i like tom's tea", "I like Tom's tea"),
        ("I'M AT THE NASA", "I'm at the NASA"),
        ("Please Close The Door", "Please close the door"),
        ("the US told us", "The US told us"),
    ],
)
def test_restore_case_recovers_corpus_casing(raw_text, expected):
    assert Casing(["I", "Tom"], True).restore_case(raw_text, {"the", "door", "at", "us"}) == expected


def test_lowercase_corpus_is_not_capitalized():
    casing = Casing.from_sentences(["the cat sat", "i saw it"])
    assert casing.toggle_initial_case("the cat") == casing.restore_case("THE CAT", {"the", "cat"}) == "the cat"


def test_extend_vocabulary_applies_size_limit_frequency_and_order():
    counts, reserved_count = Counter(b=5, a=5, c=9, d=1), len(RESERVED_TOKENS)
    assert build_base_vocabulary()["<pad>"] == 0
    assert list(extend_vocabulary(build_base_vocabulary(), counts, 99, 2))[reserved_count:] == ["c", "a", "b"]
    assert list(extend_vocabulary(build_base_vocabulary(), counts, reserved_count + 2, 1))[reserved_count:] == [
        "c",
        "a",
    ]


def test_shared_vocabularies_have_consistent_ids(dictionaries):
    joint_vocabulary = dictionaries.zh.vocabulary | dictionaries.en.vocabulary
    assert dictionaries.zh.vocabulary.items() <= joint_vocabulary.items()
    assert sorted(joint_vocabulary.values()) == list(range(dictionaries.get_embedding_row_count("zh")))


def test_learn_merges_preserves_existing_merges():
    base_table = MergeTable().learn_merges({"corona": 9, "virus": 9}, 20)
    extended_table = base_table.learn_merges({"coronavirus": 9}, 20)
    assert extended_table.merges[: len(base_table.merges)] == base_table.merges
    assert len(base_table.split("coronavirus")) > len(extended_table.split("coronavirus")) == 1


def test_tiny_corpus_gives_character_vocabulary_that_round_trips(tmp_path):
    train_dictionaries([("你好。", "Hi."), ("再见。", "Bye.")]).save(tmp_path)
    en_tokenizer = Dictionaries.load(tmp_path).en
    assert not en_tokenizer.subwords.merges
    assert en_tokenizer.decode(en_tokenizer.encode("Bye.")) == "Bye."


def test_word_level_tokenizer_encodes_one_token_per_word(starter_pairs, tmp_path):
    train_dictionaries(starter_pairs[:600], subwords=False, chinese="jieba").save(tmp_path)
    dictionaries = Dictionaries.load(tmp_path)
    en_tokenizer, unknown_id = dictionaries.en, dictionaries.special.unknown
    assert not en_tokenizer.subwords.merges
    assert [token_id == unknown_id for token_id in en_tokenizer.encode("I see the thethe.")] == [
        False,
        False,
        False,
        True,
        False,
    ]
    assert en_tokenizer.decode(en_tokenizer.encode("I see the thethe.")) == "I see the."
    assert [dictionaries.zh.tokens[token_id] for token_id in dictionaries.zh.encode("我们喜欢")] == ["我们", "喜欢"]


def test_lowercase_tokenizer_ignores_input_case_and_restores_output_case(tmp_path):
    pairs = [("我见到汤姆。", "Today I see Tom."), ("汤姆和我见面。", "Then Tom and I meet.")]
    train_dictionaries(pairs, lowercase=True).save(tmp_path)
    en_tokenizer = Dictionaries.load(tmp_path).en
    assert not any(token != token.lower() for token in en_tokenizer.vocabulary)
    assert en_tokenizer.encode("THEN I SEE TOM.") == en_tokenizer.encode("then i see tom.")
    assert en_tokenizer.decode(en_tokenizer.encode("then i see tom.")) == "Then I see Tom."
    assert en_tokenizer.characters >= set("Tt")


def test_format_1_dictionaries_load_with_unchanged_hashes(tmp_path):
    train_dictionaries([("你好。", "Hi."), ("再见。", "Bye.")]).save(tmp_path)
    manifest = read_manifest(tmp_path)
    version_1_manifest = {key: manifest[key] for key in ("chinese", "shared", "opens_with_capital", "sha256")} | {
        "format_version": 1
    }
    (tmp_path / MANIFEST_FILE).write_text(json.dumps(version_1_manifest), "utf-8")
    loaded_dictionaries = Dictionaries.load(tmp_path)
    assert loaded_dictionaries.compute_hashes() == manifest["sha256"]
    assert loaded_dictionaries.en.decode(loaded_dictionaries.en.encode("Bye.")) == "Bye."


def test_ids_do_not_depend_on_the_hash_seed(run_python, small_corpus, tmp_path):
    for seed in "12":
        run_python(
            "-m",
            "keras_nmt",
            "prepare",
            "--data",
            small_corpus,
            "--out",
            tmp_path / seed,
            env={"PYTHONHASHSEED": seed},
        )
    assert Dictionaries.load(tmp_path / "1").serialize_files() == Dictionaries.load(tmp_path / "2").serialize_files()


def test_no_jieba_cache_is_read_or_written(run_python, tmp_path):
    (tmp_path / "jieba").mkdir()
    for path in (tmp_path / "jieba.cache", tmp_path / "jieba/jieba.cache"):
        path.write_bytes(marshal.dumps(({}, 1)))  # an empty dictionary would split the text into six words
    paths_before = set(tmp_path.rglob("*"))
    import_statement = f"from {split_chinese_words.__module__} import {split_chinese_words.__name__} as split_words"
    code = f"{import_statement}; print(len(split_words('我们喜欢学校')))"
    process = run_python("-c", code, env={"TMPDIR": str(tmp_path), "KERAS_NMT_CACHE": str(tmp_path)})
    assert (process.stdout, process.stderr) == ("3\n", "")
    assert set(tmp_path.rglob("*")) == paths_before


def test_unpickle_vocabulary_does_not_execute_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(UserError, match="not a token dictionary"):
        unpickle_vocabulary(pickle.dumps({"a": Payload()}), "en.pkl")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "data", [*map(pickle.dumps, (["a"], {"a": 1.0}, {1: 1}, {"a": True}, Counter("a"))), b"", b"junk"]
)
def test_unpickle_vocabulary_rejects_other_types(data):
    with pytest.raises(UserError, match=r"en\.pkl is not a token dictionary"):
        unpickle_vocabulary(data, "en.pkl")
