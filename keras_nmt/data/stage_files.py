"""Writing every preprocessing stage to a file, so that a vocabulary can be inspected and rebuilt."""

import json
import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from keras_nmt.config import Config
from keras_nmt.data.corpus import Corpus, format_corpus_summary, load_corpus
from keras_nmt.data.preprocessing import WordStream, open_preprocessor
from keras_nmt.errors import UserError
from keras_nmt.files import (
    TSV_SEPARATORS_TO_SPACES,
    create_directory_atomically,
    get_base_name,
    require_unused_path,
    write_lines,
    write_table,
)
from keras_nmt.text.languages import LANGUAGES
from keras_nmt.text.tokenizer import Tokenizer

logger = logging.getLogger(__name__)


def write_stage_files(config: Config, output_directory: Path) -> tuple[Corpus, dict]:
    """Clean the corpus of `config`, learn its dictionaries, and write both with all intermediate files.

    Args:
        config: Its `data` and `text` sections and its direction are used.
        output_directory: Created atomically. It must be missing or empty.

    Returns:
        The corpus, and the contents of counts.json.

    Raises:
        UserError: If `output_directory` is in use, the corpus is unreadable, or cleaning drops every pair.
    """
    require_unused_path(output_directory)
    corpus = load_corpus(config.data)
    if not corpus.train:
        logger.info(format_corpus_summary(corpus))
        raise UserError("No pair is left after cleaning. Check that the files are aligned Chinese and English.")
    with create_directory_atomically(output_directory) as temporary_directory:
        return corpus, _write_files(corpus, config, temporary_directory)


def _write_files(corpus: Corpus, config: Config, directory: Path) -> dict:
    """Write all files into `directory`, and return the contents of counts.json."""
    with open_preprocessor(corpus, config, None, {}, directory) as preprocessor:
        dictionaries = preprocessor.learn_dictionaries()
        for language in LANGUAGES:
            _write_tokens(preprocessor.words[language], dictionaries[language], directory)
    dictionaries.save(directory)

    write_lines(directory / "cleaned.train.tsv", map("\t".join, corpus.train.iterate_texts()))
    for split, pairs in (("dev", corpus.dev), ("test", corpus.test)):
        if pairs:
            lines = (
                f"{pair.zh.translate(TSV_SEPARATORS_TO_SPACES)}\t{pair.en.translate(TSV_SEPARATORS_TO_SPACES)}"
                for pair in pairs
            )
            write_lines(directory / f"cleaned.{split}.tsv", lines)
    dropped_rows = ((rule, get_base_name(pair.file), pair.line, pair.zh, pair.en) for rule, pair in corpus.dropped)
    write_table(directory / "dropped.tsv", ("rule", "file", "line", "zh", "en"), dropped_rows)

    vocabulary_sizes = {language: len(dictionaries[language].vocabulary) for language in LANGUAGES}
    counts = corpus.get_counts() | {"vocabulary": vocabulary_sizes}
    write_lines(directory / "counts.json", [json.dumps(counts, indent=2)])
    return counts


def _write_tokens(stream: WordStream, tokenizer: Tokenizer, directory: Path) -> None:
    def format_lines(texts_by_word_id: list[str]) -> Iterator[str]:
        return (
            " ".join([texts_by_word_id[word] for word in sentence]) for chunk in stream.chunks for sentence in chunk
        )

    language = tokenizer.language
    tokens_by_word = {
        word: [tokenizer.tokens[index] for index in tokenizer.encode_word(word)] for word in stream.counts
    }
    write_lines(directory / f"tokenised.{language}.txt", format_lines(list(tokens_by_word)))
    write_lines(directory / f"bpe.{language}.txt", format_lines(list(map(" ".join, tokens_by_word.values()))))

    token_counts: Counter[str] = Counter()
    for word, count in stream.counts.items():
        for token in tokens_by_word[word]:
            token_counts[token] += count
    write_table(directory / f"word-counts.{language}.tsv", ("word", "count"), stream.counts.most_common())
    rows = ((index, token, token_counts[token]) for token, index in tokenizer.vocabulary.items())
    write_table(directory / f"token-counts.{language}.tsv", ("id", "token", "count"), rows)
