"""The two architectures, the protocol through which decoding uses them, model specs and model directories."""
