"""Length-bucketed batching with a token budget per batch."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from keras_nmt.data.ragged_array import RaggedArray
from keras_nmt.text.languages import Language, get_opposite_language
from keras_nmt.text.vocabulary import SpecialIds

_MIN_BUCKET_FRACTION = 0.02  # gives 40 to 80 shapes

Ids = Mapping[Language, RaggedArray]  # the two sides of the same pairs


class Batch(NamedTuple):
    source: np.ndarray  # (B, S): tokens, END, padding
    target: np.ndarray  # (B, T): the start token, then the labels shifted right
    labels: np.ndarray  # (B, T): tokens, END, padding

    def split_in_half(self, pad_id: int) -> list[Batch]:
        """Split into two batches of equal shape. An odd batch size is padded with one row of `pad_id`."""
        split_arrays = (np.split(np.pad(ids, ((0, len(ids) % 2), (0, 0)), constant_values=pad_id), 2) for ids in self)
        return [Batch(*half) for half in zip(*split_arrays, strict=True)]


class Bucket(NamedTuple):
    """Examples that are padded to the same lengths and divided into batches of the same size."""

    examples: np.ndarray
    lengths: tuple[int, int]  # source, target
    batch_count: int
    batch_size: int


class BucketBatcher:
    """Groups examples into batches with few distinct shapes.

    Each shape has a one-time cost: oneDNN builds about 20 MB of CPU kernels, and XLA recompiles the step.

    Args:
        ids: The token ids of the pairs, by language. Each pair is one example per target language.
        target_languages: The languages to translate into.
        special_ids: The padding, start and end ids.
        batch_tokens: The token budget of a batch, padding included, as the mean of source and target.
        use_fixed_shapes: Whether to minimize the number of shapes, for XLA. Both lengths are then the same
            power of two, and batch sizes above 8 are multiples of 8.
        synthetic: Back-translated pairs, by the only target language that they are used for.
    """

    def __init__(
        self,
        ids: Ids,
        target_languages: Sequence[Language],
        special_ids: SpecialIds,
        batch_tokens: int,
        use_fixed_shapes: bool = False,
        synthetic: Mapping[Language, Ids] | None = None,
    ) -> None:
        self.special = special_ids
        # Example indices run through the parts in order. The ids are not copied, and may be memory-mapped.
        self._parts = [*((language, ids) for language in target_languages), *(synthetic or {}).items()]
        self._part_offsets = np.cumsum([0, *(len(part[language]) for language, part in self._parts)])

        # Millions of examples have only thousands of distinct lengths.
        length_keys = [
            _pack_lengths(part[get_opposite_language(language)].lengths, part[language].lengths)
            for language, part in self._parts
        ]
        distinct_keys, counts = np.unique(np.concatenate(length_keys), return_counts=True)
        # (K, 2), with END
        lengths = np.stack([distinct_keys >> 16, distinct_keys & 0xFFFF], axis=1).astype(np.int64) + 1
        padded_lengths = (
            _round_to_power_of_two(lengths) if use_fixed_shapes else _round_rare_lengths(lengths, counts, batch_tokens)
        )
        shapes, inverse = np.unique(padded_lengths, axis=0, return_inverse=True)
        shape_index_by_key = inverse.astype(np.uint16).ravel()
        shape_indices = np.concatenate(
            [shape_index_by_key[np.searchsorted(distinct_keys, part_keys)] for part_keys in length_keys]
        )
        self.buckets = [
            _create_bucket(
                np.flatnonzero(shape_indices == index).astype(np.uint32), shape, batch_tokens, use_fixed_shapes
            )
            for index, shape in enumerate(shapes)
        ]

    def __len__(self) -> int:
        """The number of batches in an epoch."""
        return sum(bucket.batch_count for bucket in self.buckets)

    def iterate_epoch(self, seed: Sequence[int] = (0,), skip_count: int = 0) -> Iterator[Batch]:
        """Yield every example once, in an order determined by `seed`, omitting the first `skip_count` batches."""
        generator = np.random.default_rng(seed)
        batches = [
            (indices, bucket)
            for bucket in self.buckets
            for indices in np.array_split(generator.permutation(bucket.examples), bucket.batch_count)
        ]
        return (self.build_batch(*batches[index]) for index in generator.permutation(len(batches))[skip_count:])

    def iterate_batches(self, seed: int, skip: int = 0) -> Iterator[Batch]:
        """Yield batches of successive epochs indefinitely, omitting the first `skip` batches to resume a run."""
        first_epoch, skip = divmod(skip, len(self))
        for epoch_index in count(first_epoch):
            yield from self.iterate_epoch((seed, epoch_index), skip if epoch_index == first_epoch else 0)

    def build_batch(self, example_indices: np.ndarray, bucket: Bucket | None = None) -> Batch:
        """Build one batch.

        Args:
            example_indices: The examples, shape (N,).
            bucket: Provides the padded shape. Without it, the batch has N rows and minimal padding.
        """
        special_ids = self.special
        part_indices = np.searchsorted(self._part_offsets, example_indices, side="right") - 1
        selections = [
            (
                language,
                ids,
                np.flatnonzero(part_indices == index),
                example_indices[part_indices == index] - self._part_offsets[index],
            )
            for index, (language, ids) in enumerate(self._parts)
        ]
        lengths = [
            (
                ids[get_opposite_language(target_language)].lengths[pair_indices],
                ids[target_language].lengths[pair_indices],
            )
            for target_language, ids, _, pair_indices in selections
        ]
        widths = bucket.lengths if bucket else np.hstack(lengths).max(axis=1) + 1
        source, labels = (
            np.full((bucket.batch_size if bucket else len(example_indices), width), special_ids.pad, np.int32)
            for width in widths
        )
        start_ids = np.full(len(labels), special_ids.pad)
        for target_language, ids, row_indices, pair_indices in selections:
            source[row_indices] = ids[get_opposite_language(target_language)].to_padded_matrix(
                pair_indices, special_ids, (len(pair_indices), widths[0])
            )
            labels[row_indices] = ids[target_language].to_padded_matrix(
                pair_indices, special_ids, (len(pair_indices), widths[1])
            )
            start_ids[row_indices] = special_ids.start[target_language]
        target = np.roll(np.where(labels == special_ids.end, special_ids.pad, labels), 1, axis=1)
        target[:, 0] = start_ids
        return Batch(source, target, labels)


def _pack_lengths(source_lengths: np.ndarray, target_lengths: np.ndarray) -> np.ndarray:
    return source_lengths.astype(np.uint32) << 16 | target_lengths.astype(np.uint32)


def _round_rare_lengths(lengths: np.ndarray, counts: np.ndarray, batch_tokens: int) -> np.ndarray:
    """Keep frequent `lengths` (K, 2), and round the others up to ever larger multiples until they are frequent."""
    padded_lengths, rare_indices = lengths.copy(), np.arange(len(lengths))
    total_tokens = counts @ lengths.sum(axis=1)  # of both sides
    for multiple in (1, 2, 4, 8, 16, 32):
        padded_lengths[rare_indices] = -(-lengths[rare_indices] // multiple) * multiple
        group_indices = np.unique(_pack_lengths(*padded_lengths[rare_indices].T), return_inverse=True)[1]
        group_tokens = np.bincount(group_indices, counts[rare_indices] * padded_lengths[rare_indices].sum(axis=1))
        rare_indices = rare_indices[
            group_tokens[group_indices] < max(2 * batch_tokens, _MIN_BUCKET_FRACTION * total_tokens / multiple**0.5)
        ]
    padded_lengths[rare_indices] = _round_to_power_of_two(lengths[rare_indices])
    return padded_lengths


def _round_to_power_of_two(lengths: np.ndarray) -> np.ndarray:
    max_lengths = np.maximum(lengths.max(axis=1, keepdims=True), 16)
    return np.broadcast_to(2 ** np.ceil(np.log2(max_lengths)).astype(np.int64), lengths.shape)


def _create_bucket(examples: np.ndarray, lengths: np.ndarray, batch_tokens: int, use_fixed_shapes: bool) -> Bucket:
    max_batch_size = max(1, int(batch_tokens / lengths.mean()))
    if use_fixed_shapes and max_batch_size > 8:
        max_batch_size -= max_batch_size % 8
    batch_count = math.ceil(len(examples) / max_batch_size)
    batch_size = max_batch_size if use_fixed_shapes else math.ceil(len(examples) / batch_count)
    return Bucket(examples, (int(lengths[0]), int(lengths[1])), batch_count, batch_size)
