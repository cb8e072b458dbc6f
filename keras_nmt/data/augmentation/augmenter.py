"""Random deletion and synonym replacement (Wei and Zou, 2019) in the sources of each batch."""

import zlib
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from keras_nmt.config import Config
from keras_nmt.data.augmentation.synonyms import EmbeddingSynonyms, ThesaurusSynonyms, TokenClassifier
from keras_nmt.data.augmentation.thesaurus import Thesaurus
from keras_nmt.data.batching import Batch
from keras_nmt.data.preprocessing import EncodedCorpus
from keras_nmt.text.languages import Language, get_opposite_language

_Synonyms = Mapping[Language, ThesaurusSynonyms | EmbeddingSynonyms]  # by the target language


class Augmenter:
    """Applies token deletion and synonym replacement to the source side of training batches.

    It is stateless: the output depends only on the seed, the step, the batch and the weights, so a resumed run
    reproduces it.

    Args:
        config: Provides the `augment` section, the seed and the target languages.
        encoded_corpus: Provides the dictionaries and the token frequencies.
        thesaurus: The source of synonyms. If None, they are nearest-neighbor embeddings.
        get_embeddings: Returns the current source embeddings, shape (V, D).
        use_fixed_shapes: Whether to preserve batch shapes, as XLA requires. Otherwise sources get extra padding columns
            for synonyms that are longer than their word.
    """

    def __init__(
        self,
        config: Config,
        encoded_corpus: EncodedCorpus,
        thesaurus: Thesaurus | None,
        get_embeddings: Callable[[], np.ndarray],
        use_fixed_shapes: bool = False,
    ) -> None:
        self.config = config.augment
        self.seed = config.seed
        self.special_ids = encoded_corpus.dictionaries.special
        self._get_embeddings = get_embeddings
        synonym_rate = self.config.synonym_rate
        self._adds_padding = bool(synonym_rate and thesaurus and not use_fixed_shapes)
        target_languages = config.targets if synonym_rate or self.config.deletion else ()
        self._classifiers = {
            target_language: TokenClassifier(encoded_corpus.dictionaries, get_opposite_language(target_language))
            for target_language in target_languages
        }
        self._thesaurus_synonyms: dict[Language, ThesaurusSynonyms] = {}
        self._content_word_ids: dict[Language, np.ndarray] = {}
        for target_language, classifier in self._classifiers.items():
            if synonym_rate and thesaurus:
                self._thesaurus_synonyms[target_language] = ThesaurusSynonyms(thesaurus, classifier)
            elif synonym_rate:
                self._content_word_ids[target_language] = classifier.find_content_words(
                    encoded_corpus.ids[get_opposite_language(target_language)].ids
                )

    def __call__(self, batches: Sequence[Batch], step: int) -> list[Batch]:
        """Return augmented copies of the `batches` of training step `step`."""
        if not self._classifiers:
            return list(batches)
        synonyms = self._build_embedding_synonyms() if self._content_word_ids else self._thesaurus_synonyms
        return [batch._replace(source=self._augment_source(batch, synonyms, step)) for batch in batches]

    def _build_embedding_synonyms(self) -> _Synonyms:
        embeddings = self._get_embeddings()
        return {
            target_language: EmbeddingSynonyms(embeddings, word_ids, self._classifiers[target_language])
            for target_language, word_ids in self._content_word_ids.items()
        }

    def _augment_source(self, batch: Batch, synonyms: _Synonyms, step: int) -> np.ndarray:
        # Seeded by the batch's content, so that the result does not depend on its device.
        generator = np.random.default_rng((self.seed, step, zlib.crc32(batch.source.tobytes())))
        extra_columns = 1 + batch.source.shape[1] // 16 if self._adds_padding else 0
        source = np.pad(batch.source, ((0, 0), (0, extra_columns)), constant_values=self.special_ids.pad)
        for target_language, classifier in self._classifiers.items():
            row_mask = batch.target[:, 0] == self.special_ids.start[target_language]  # a batch mixes both directions
            if synonyms:
                source[row_mask] = synonyms[target_language].replace(
                    source[row_mask], self.config.synonym_rate, generator
                )
            if self.config.deletion:
                source[row_mask] = delete_tokens(source[row_mask], classifier, self.config.deletion, generator)
        return source


def delete_tokens(
    source: np.ndarray, classifier: TokenClassifier, rate: float, generator: np.random.Generator
) -> np.ndarray:
    """Delete mutable tokens of `source` (B, S) with probability `rate`, and left-align the rest.

    A sentence that would lose all its mutable tokens is left unchanged.
    """
    mutable_mask = classifier.get_mutable_mask(source)
    delete_mask = mutable_mask & (generator.random(source.shape) < rate)
    delete_mask[(delete_mask == mutable_mask).all(axis=1)] = False
    column_order = np.argsort(delete_mask, axis=1, kind="stable")
    return np.take_along_axis(np.where(delete_mask, classifier.pad_id, source), column_order, axis=1)
