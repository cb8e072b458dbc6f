"""Generating training pairs that teach the model to copy placeholders to the corresponding position.

我在波士顿喝咖啡。/ I drink coffee in Boston.  becomes  我在①喝②。/ I drink ② in ①.
"""

import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, product
from pathlib import Path

from keras_nmt.data.parallel import WorkerPool
from keras_nmt.data.storage import PairFile, TextPair
from keras_nmt.text.languages import HAN
from keras_nmt.text.normalise import normalize_punctuation
from keras_nmt.text.placeholders import PLACEHOLDERS
from keras_nmt.text.pretokenizers import split_chinese_words

_NUMBER = r"\d+(?:[.,:]\d+)*%?"
_ENGLISH_WORD = re.compile(rf"{_NUMBER}|[A-Za-z]{{2,}}")
_LITERAL = re.compile(rf"{_NUMBER}|[A-Za-z]+")
_NOUN = re.compile(r"\b(?:the|an?|my|your|his|her|our|their|some|of) ([a-z]+)|(?<=[a-z,] )([A-Z][a-z]+)")
_HAN_WORD = re.compile(f"[{HAN}]+")
_MIN_SAMPLE_SIZE = 12_000
_MIN_DICE = 0.35
_WRAP_PROBABILITY = 0.15  # of enclosing a word in two placeholders, like markup tags
_STANDALONE_PROBABILITY = 0.15  # of adding a placeholder that replaces no word, like an emoji


def generate_placeholder_pairs(
    pairs: PairFile, pair_count: int, random_state: random.Random, workers: WorkerPool, scratch_directory: Path
) -> Iterator[TextPair]:
    """Yield copies of random pairs in which aligned words are replaced by placeholders.

    Args:
        pairs: The normalized training pairs.
        pair_count: The maximum number of pairs to yield.
        random_state: The source of all random choices.
        workers: The pool that segments the Chinese sentences.
        scratch_directory: Holds the segmented sample.
    """
    if not pair_count:
        return
    sample = pairs.select(
        random_state.sample(range(len(pairs)), min(len(pairs), max(_MIN_SAMPLE_SIZE, 2 * pair_count)))
    )
    chunks = workers.map(_segment_chinese, sample.iterate_texts(), "Finding nouns", len(sample))
    segmented_pairs = PairFile.write(scratch_directory / "nouns.tsv", (pair for _, chunk in chunks for pair in chunk))
    lexicon = _build_noun_lexicon(segmented_pairs)

    def mask_pair(pair: TextPair, segmented_pair: TextPair) -> TextPair | None:
        literals = _LITERAL.findall(pair[0])
        alignments = [(word, word) for word in literals if literals.count(word) == 1]
        alignments += [(word, lexicon[word]) for word in segmented_pair[0].split() if word in lexicon]
        return _insert_placeholders(*pair, alignments, random_state)

    yield from islice(
        filter(None, map(mask_pair, sample.iterate_texts(), segmented_pairs.iterate_texts(), strict=False)), pair_count
    )


def _segment_chinese(pairs: Sequence[TextPair]) -> list[TextPair]:
    """Replace each Chinese sentence by its distinct words, sorted and separated by spaces."""
    return [(" ".join(sorted(filter(_HAN_WORD.match, set(split_chinese_words(zh))))), en) for zh, en in pairs]


def _build_noun_lexicon(segmented_pairs: PairFile) -> dict[str, str]:
    """Map Chinese words to the English noun or name with the highest Dice coefficient."""
    zh_counts, en_counts, noun_counts = Counter[str](), Counter[str](), Counter[str]()
    for chinese, english in segmented_pairs.iterate_texts():
        zh_counts.update(chinese.split())
        en_counts.update(set(_ENGLISH_WORD.findall(english)))
        noun_counts.update(common_noun or proper_noun for common_noun, proper_noun in _NOUN.findall(english))
    nouns = {word for word, count in noun_counts.items() if count >= max(2, 0.2 * en_counts[word])}
    joint_counts = Counter(
        (zh, en)
        for chinese, english in segmented_pairs.iterate_texts()
        for zh, en in product(chinese.split(), nouns.intersection(_ENGLISH_WORD.findall(english)))
        # Prune by the upper bound of the Dice coefficient, to limit memory.
        if 2 * min(zh_counts[zh], en_counts[en]) / (zh_counts[zh] + en_counts[en]) >= _MIN_DICE
    )
    scored_pairs = [
        (2 * joint_count / (zh_counts[zh] + en_counts[en]), zh, en)
        for (zh, en), joint_count in joint_counts.items()
        if joint_count > 1
    ]
    return {zh: en for dice, zh, en in sorted(scored_pairs) if dice >= _MIN_DICE}  # the highest score overwrites


def _insert_placeholders(zh: str, en: str, alignments: list[TextPair], random_state: random.Random) -> TextPair | None:
    unused_placeholders = random_state.sample(PLACEHOLDERS, len(PLACEHOLDERS))
    random_state.shuffle(alignments)
    for zh_word, en_word in alignments[: random_state.choice((1, 2, 5))]:
        english_pattern = re.compile(rf"(?<!\w){re.escape(en_word)}(?!\w)")
        if len(unused_placeholders) < 3 or zh.count(zh_word) != 1 or len(english_pattern.findall(en)) != 1:
            continue
        placeholder = unused_placeholders.pop()
        if random_state.random() < _WRAP_PROBABILITY:
            closing_placeholder = unused_placeholders.pop()
            zh, en = (
                zh.replace(zh_word, placeholder + zh_word + closing_placeholder),
                english_pattern.sub(placeholder + en_word + closing_placeholder, en),
            )
        else:
            zh, en = zh.replace(zh_word, placeholder), english_pattern.sub(placeholder, en)
    if len(unused_placeholders) == len(PLACEHOLDERS):
        return None
    if random_state.random() < _STANDALONE_PROBABILITY:
        zh, en = _insert_at_clause_boundary(zh, en, unused_placeholders.pop(), random_state)
    return normalize_punctuation(zh, "zh"), normalize_punctuation(en, "en")


def _insert_at_clause_boundary(zh: str, en: str, placeholder: str, random_state: random.Random) -> TextPair:
    """Insert `placeholder` at the same clause boundary on both sides."""
    zh_boundaries = [0, *(match.start() for match in re.finditer("[，。？！]", zh))]
    en_boundaries = [0, *(match.start() for match in re.finditer(r"[,.?!](?= |$)", en))]
    boundaries = (
        list(zip(zh_boundaries, en_boundaries, strict=True)) if len(zh_boundaries) == len(en_boundaries) else [(0, 0)]
    )
    zh_index, en_index = random_state.choice(boundaries)
    return zh[:zh_index] + placeholder + zh[zh_index:], en[:en_index] + placeholder + en[en_index:]
