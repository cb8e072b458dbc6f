"""The peer's text pipeline: OpenCC and jieba for Chinese, Moses for English, then BPE."""

import logging
from pathlib import Path

import jieba
from opencc import OpenCC
from sacremoses import MosesDetokenizer, MosesTokenizer
from subword_nmt.apply_bpe import BPE

jieba.setLogLevel(logging.WARNING)
_simplifier = OpenCC("t2s")
_tokenizer = MosesTokenizer("en")
_detokenizer = MosesDetokenizer("en")


def tokenize_chinese(sentence: str) -> list[str]:
    return [word for word in jieba.cut(_simplifier.convert(sentence)) if not word.isspace()]


def tokenize_english(sentence: str) -> list[str]:
    return _tokenizer.tokenize(sentence, escape=False)


def detokenize_english(subwords: list[str]) -> str:
    words = " ".join(subwords).replace("@@ ", "").removesuffix("@@").split()
    return _detokenizer.detokenize(words, unescape=False)


def load_bpe(directory: Path, language: str) -> BPE:
    with (directory / f"codes.{language}").open(encoding="utf-8") as codes_file:
        return BPE(codes_file)
