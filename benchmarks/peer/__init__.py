"""OpenNMT-tf, the system we compare with. Its old TensorFlow needs an environment of its own."""
