"""A character is masked only where it encodes to <unk>."""

import io
import random

import pytest
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from keras_nmt.text.bpe_tokenizer import BpeTokenizer, MergeTable
from keras_nmt.text.casing import Casing
from keras_nmt.text.sentencepiece_tokenizer import SentencePieceTokenizer
from keras_nmt.text.vocabulary import build_base_vocabulary, extend_vocabulary
from keras_nmt.translation.segmenter import Segmenter

CHARACTERS = "请打开览器河阳。2"  # 浏 has an id only as a part of 浏览


def build_sentencepiece_tokenizer():
    model_buffer = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter(["请打开浏览器。", "浏阳河", "览2", "开打"]),
        model_writer=model_buffer,
        model_type="char",
        user_defined_symbols=["浏览", "打开"],
        minloglevel=2,
    )
    processor = SentencePieceProcessor(model_proto=model_buffer.getvalue())
    pieces = [piece for piece in processor.id_to_piece([*range(len(processor))]) if piece not in ("浏", "打开")]
    vocabulary = {piece: index for index, piece in enumerate([*pieces, "<pad>"])}
    return SentencePieceTokenizer("zh", model_buffer.getvalue(), vocabulary)


def build_bpe_tokenizer():
    vocabulary = extend_vocabulary(build_base_vocabulary(), dict.fromkeys([*CHARACTERS, "浏览"], 1), 100, 1)
    subwords = MergeTable([("浏", "览")])
    return BpeTokenizer("zh", "jieba", subwords=subwords, vocabulary=vocabulary)


@pytest.fixture(scope="module", params=["sentencepiece", "jieba"])
def tokenizer(request):
    return build_sentencepiece_tokenizer() if request.param == "sentencepiece" else build_bpe_tokenizer()


def get_masked_texts(tokenizer, line):
    [segment] = Segmenter(tokenizer, 100).split(line)
    return [span.text for span in segment.source.protected_spans]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("请打开浏览器。", []),
        ("请打开浏阳河。", ["浏"]),
        ("浏阳河请打开浏览器。", ["浏"]),
        ("请打开𠮷浏览器。", ["𠮷"]),
    ],
)
def test_only_occurrences_that_encode_to_unk_are_masked(tokenizer, line, expected):
    assert get_masked_texts(tokenizer, line) == expected


def test_character_rewritten_by_normalization_is_unknown(tokenizer):
    assert tokenizer.find_unknown_indices("浏览器²") == {3}


def test_a_text_has_unknown_indices_exactly_when_it_encodes_to_unk(tokenizer):
    rng = random.Random(0)
    for _ in range(300):
        text = "".join(rng.choices([*CHARACTERS, "浏", "浏览器", "𠮷"], k=6))
        assert bool(tokenizer.find_unknown_indices(text)) == (tokenizer.special.unknown in tokenizer.encode(text)), text


def test_piece_without_id_is_encoded_as_characters():
    tokenizer = build_sentencepiece_tokenizer()
    assert "打开" in tokenizer.split_words("请打开")
    assert tokenizer.decode(tokenizer.encode("请打开")) == "请打开"


def test_initial_capital_is_known_if_encoded_in_lower_case():
    vocabulary = extend_vocabulary(build_base_vocabulary(), dict.fromkeys("quiz.", 1), 100, 1)
    en_tokenizer = BpeTokenizer("en", "moses", Casing(capitalizes_sentences=True), vocabulary=vocabulary)
    assert en_tokenizer.find_unknown_indices("Quiz Quiz.") == {5}
