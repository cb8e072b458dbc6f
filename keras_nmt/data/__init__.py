"""Reading, cleaning, encoding, batching and augmenting parallel corpora."""
