"""Beam search, sampling and forced decoding for any `DecodingModel`."""
