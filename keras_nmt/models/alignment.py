"""The decoder layer from whose cross-attention word alignments are read."""


def get_alignment_layer_index(num_layers: int) -> int:
    """Return the index of the penultimate layer (Garg et al., 2019), or of the last if `num_layers` is at most 2."""
    return num_layers - 2 if num_layers > 2 else num_layers - 1
