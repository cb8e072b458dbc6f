"""Inference engines, which map source token ids to target token ids: TensorFlow and CTranslate2."""
