import json
import pickle
import random
from collections import Counter

import pytest

from keras_nmt import UserError
from keras_nmt.text.dictionaries import Dictionaries
from keras_nmt.text.placeholders import PLACEHOLDERS
from keras_nmt.text.sentencepiece_tokenizer import (
    SentencePieceTokenizer,
    decode_ascii_placeholders,
    decode_ascii_placeholders_by_token,
    encode_ascii_placeholders,
)
from tests.interop.marian_files import write_text_files

PLACEHOLDER_0, PLACEHOLDER_1 = PLACEHOLDERS[:2]


@pytest.fixture(scope="module")
def dictionaries(tmp_path_factory, starter_pairs):
    """The dictionaries of an English-to-Chinese Marian model, after saving and loading."""
    directory = tmp_path_factory.mktemp("text") / "marian"
    write_text_files(directory, [*starter_pairs[::4], ("這個問題……", "Hm...")], "en-zh")
    vocabulary = json.loads((directory / "vocab.json").read_bytes())
    zh_tokenizer = SentencePieceTokenizer("zh", (directory / "target.spm").read_bytes(), vocabulary)
    en_tokenizer = SentencePieceTokenizer("en", (directory / "source.spm").read_bytes(), vocabulary, ">>cmn_Hans<<")
    Dictionaries(zh_tokenizer, en_tokenizer, shared=True).save(directory / "dicts")
    return Dictionaries.load(directory / "dicts")


def test_language_tag_is_prepended_and_excluded_from_output(dictionaries):
    zh_tokenizer, en_tokenizer = dictionaries.zh, dictionaries.en
    assert en_tokenizer.tokens[en_tokenizer.encode("Hello.")[0]] == ">>cmn_Hans<<"
    assert en_tokenizer.decode(en_tokenizer.encode("I like tea.")) == "I like tea."
    assert zh_tokenizer.encode("") == []
    excluded_tokens = set(zh_tokenizer.vocabulary) - {
        zh_tokenizer.tokens[token_id] for token_id in zh_tokenizer.output_ids
    }
    assert excluded_tokens == {"<pad>", "<unk>", ">>cmn_Hans<<", ">>cmn_Hant<<", ">>yue<<"}
    assert zh_tokenizer.output_ids[0] == dictionaries.special.end == 0


@pytest.mark.parametrize("text", ["</s>", "<pad>", ">>cmn_Hans<<", "好</s>好"])
def test_input_text_never_encodes_to_control_token(dictionaries, text):
    zh_tokenizer = dictionaries.zh
    assert set(zh_tokenizer.encode(text)) <= {*zh_tokenizer.text_tokens, zh_tokenizer.special.unknown}


def test_known_characters_never_encode_as_unknown(dictionaries):
    rng = random.Random(0)
    for tokenizer in (dictionaries.zh, dictionaries.en):
        characters = sorted(tokenizer.characters)
        for _ in range(200):
            assert tokenizer.special.unknown not in tokenizer.encode("".join(rng.choices(characters, k=12)))
    assert dictionaries.zh.characters >= set("，？。")
    assert not dictionaries.zh.characters & set("²𠮷")


def test_decode_returns_simplified_chinese(dictionaries):
    assert dictionaries.zh.decode(dictionaries.zh.encode("這個問題……")) == "这个问题……"


def test_placeholders_round_trip_as_ascii(dictionaries):
    en_tokenizer = dictionaries.en
    token_ids = en_tokenizer.encode(f"I like {PLACEHOLDER_1} and {PLACEHOLDER_0}.")
    assert "".join(en_tokenizer.tokens[token_id] for token_id in token_ids[1:]) == "▁I▁like▁ZXQ1▁and▁ZXQ0."
    assert (
        en_tokenizer.decode(token_ids)
        == "".join(en_tokenizer.decode_each_token(token_ids)).strip()
        == f"I like {PLACEHOLDER_1} and {PLACEHOLDER_0}."
    )


def test_ascii_placeholder_is_separated_from_letters_and_digits():
    assert (
        encode_ascii_placeholders(f"有{PLACEHOLDER_0}5个a{PLACEHOLDER_1}{PLACEHOLDER_0}。") == "有ZXQ0 5个a ZXQ1 ZXQ0。"
    )


@pytest.mark.parametrize("model_output", ["ZXQ1", "zxq1", "ZXQ 1", "Z XQ1", "兹XQ1", "ZQX1", "XQ1", "ZX1", "ZXQ1s"])
def test_corrupted_ascii_placeholder_is_decoded(model_output):
    assert decode_ascii_placeholders(f"用{model_output}吧") == f"用{PLACEHOLDER_1}吧"


def test_ascii_placeholder_with_invalid_index_is_removed():
    assert decode_ascii_placeholders("a ZXQ, b ZXQ9, c") == "a , b , c"
    assert decode_ascii_placeholders("the ZX Spectrum, QQ1, AXQ1") == "the ZX Spectrum, QQ1, AXQ1"


def test_ascii_placeholder_is_assigned_to_first_token():
    assert decode_ascii_placeholders_by_token([" see", " Z", "XQ", "1.", "", " Z"]) == [
        " see",
        f" {PLACEHOLDER_1}",
        "",
        ".",
        "",
        " Z",
    ]


def test_imported_vocabulary_is_fixed(dictionaries):
    word_counts = Counter(dictionaries.zh.split_words("𠮷野家" * 50))
    tokenizer = dictionaries.zh.learn_merges(word_counts, 100)
    extended_dictionaries = dictionaries.learn_vocabulary(tokenizer, tokenizer.count_tokens(word_counts), 100_000, 1)
    assert extended_dictionaries.compute_hashes() == dictionaries.compute_hashes()


def test_tokenizer_is_picklable(dictionaries):
    token_ids = dictionaries.en.encode("I like tea.")
    assert pickle.loads(pickle.dumps(dictionaries)).en.encode("I like tea.") == token_ids


@pytest.mark.parametrize("model_proto", [b"", b"not a model"])
def test_corrupt_model_raises_user_error(dictionaries, model_proto):
    with pytest.raises(UserError, match="not a SentencePiece model"):
        SentencePieceTokenizer("zh", model_proto, dictionaries.zh.vocabulary)
