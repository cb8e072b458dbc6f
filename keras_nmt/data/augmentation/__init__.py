"""Token deletion and synonym replacement in training batches."""
