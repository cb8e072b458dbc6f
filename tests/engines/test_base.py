from hypothesis import given, settings
from hypothesis import strategies as st

from keras_nmt.engines.base import batch_by_length


@settings(derandomize=True, max_examples=100)
@given(st.lists(st.integers(0, 300), max_size=60), st.integers(1, 20))
def test_batch_by_length_partitions_indices_longest_first(lengths, batch_size):
    batches = batch_by_length(lengths, batch_size)
    indices = [index for batch in batches for index in batch]
    assert sorted(indices) == list(range(len(lengths)))
    assert [lengths[index] for index in indices] == sorted(lengths, reverse=True)
    assert all(1 <= len(batch) <= batch_size for batch in batches)


def test_batch_by_length_separates_only_far_longer_sentences():
    assert batch_by_length([4, 20, 9], 64) == [[1, 2, 0]]
    assert batch_by_length([4, 100, 9], 64) == [[1], [2, 0]]
