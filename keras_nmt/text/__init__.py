"""Text preprocessing and postprocessing. This package does not import TensorFlow."""
