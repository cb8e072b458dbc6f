"""Writers of Marian models in the hub's file layout, without PyTorch."""

import io
import json
import pickle
import sys
import zipfile
from collections import OrderedDict
from types import ModuleType
from unittest.mock import patch

import numpy as np
import safetensors.numpy
import sentencepiece

LANGUAGE_TAGS = [">>cmn_Hant<<", ">>cmn_Hans<<", ">>yue<<"]
# The configuration of Helsinki-NLP/opus-mt-zh-en and opus-mt-en-zh.
RELEASED_CONFIG = {
    "model_type": "marian",
    "architectures": ["MarianMTModel"],
    "activation_function": "swish",
    "d_model": 512,
    "encoder_layers": 6,
    "decoder_layers": 6,
    "encoder_attention_heads": 8,
    "decoder_attention_heads": 8,
    "encoder_ffn_dim": 2048,
    "decoder_ffn_dim": 2048,
    "max_position_embeddings": 512,
    "scale_embedding": True,
    "dropout": 0.1,
    "vocab_size": 65001,
    "eos_token_id": 0,
    "pad_token_id": 65000,
    "decoder_start_token_id": 65000,
}


def build_size_config(width, feed_forward_dim, num_heads, encoder_layers, decoder_layers):
    return {
        "d_model": width,
        "encoder_layers": encoder_layers,
        "decoder_layers": decoder_layers,
        **dict.fromkeys(("encoder_ffn_dim", "decoder_ffn_dim"), feed_forward_dim),
        **dict.fromkeys(("encoder_attention_heads", "decoder_attention_heads"), num_heads),
    }


def write_json(path, content):
    path.write_text(json.dumps(content), "utf-8")


def write_text_files(directory, pairs, direction, config_overrides=(), vocabulary_size=0):
    """Write all files except the weights, with SentencePiece models trained on `pairs`. Return the config."""
    directory.mkdir(parents=True)
    source, target = direction.split("-")
    pieces = set()
    for language, texts in zip(("zh", "en"), zip(*pairs, strict=True), strict=True):
        texts = [*texts, "ZXQ 0123456789 % & ( ) : ; README update"]
        model_proto, size = io.BytesIO(), len(set("".join(texts))) + 300
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(texts), model_writer=model_proto, vocab_size=size, hard_vocab_limit=False,
            character_coverage=1.0, num_threads=1, minloglevel=2,
        )  # fmt: skip
        (directory / ("source.spm" if language == source else "target.spm")).write_bytes(model_proto.getvalue())
        processor = sentencepiece.SentencePieceProcessor(model_proto=model_proto.getvalue())
        pieces.update(processor.id_to_piece(list(range(3, len(processor)))))

    # As in Marian, the ids are not SentencePiece's, and padding comes last.
    tokens = ["</s>", "<unk>", *LANGUAGE_TAGS * (target == "zh"), *sorted(pieces)]
    tokens += [f"▁filler{index}" for index in range(vocabulary_size - len(tokens) - 1)]
    pad_id = len(tokens)
    write_json(directory / "vocab.json", {token: index for index, token in enumerate([*tokens, "<pad>"])})
    codes = {"zh": "zho", "en": "eng"}
    write_json(directory / "tokenizer_config.json", {"source_lang": codes[source], "target_lang": codes[target]})
    config = (
        RELEASED_CONFIG
        | dict(config_overrides)
        | {"vocab_size": pad_id + 1, "pad_token_id": pad_id, "decoder_start_token_id": pad_id}
    )
    write_json(directory / "config.json", config)
    return config


def create_random_tensors(config):
    width, feed_forward_dim, size = config["d_model"], config["encoder_ffn_dim"], config["vocab_size"]
    shapes = {"model.shared.weight": (size, width), "final_logits_bias": (1, size)}
    for stack, attention_names in (("encoder", ["self_attn"]), ("decoder", ["self_attn", "encoder_attn"])):
        sublayers = {"fc1": (feed_forward_dim, width), "fc2": (width, feed_forward_dim), "final_layer_norm": (width,)}
        for attention in attention_names:
            sublayers |= {f"{attention}.{name}_proj": (width, width) for name in ("q", "k", "v", "out")}
            sublayers[f"{attention}_layer_norm"] = (width,)
        for index in range(config[f"{stack}_layers"]):
            for name, shape in sublayers.items():
                prefix = f"model.{stack}.layers.{index}.{name}"
                shapes |= {f"{prefix}.weight": shape, f"{prefix}.bias": shape[:1]}
    generator = np.random.default_rng(0)
    return {
        name: generator.normal(name.endswith("norm.weight"), 0.1, shape).astype("float32")
        for name, shape in shapes.items()
    }


def write_tiny_model(directory, pairs, direction):
    config = write_text_files(directory, pairs, direction, build_size_config(32, 48, 2, 1, 1))
    safetensors.numpy.save_file(create_random_tensors(config), directory / "model.safetensors")
    return directory


def write_torch_file(path, tensors, legacy, offset=0):
    """Emulate `torch.save`, with each matrix stored transposed. tests/reference covers files from PyTorch."""
    torch, torch_utils = ModuleType("torch"), ModuleType("torch._utils")
    torch.FloatStorage = type("FloatStorage", (), {"__module__": "torch"})
    torch_utils._rebuild_tensor_v2 = type("_rebuild_tensor_v2", (), {"__module__": "torch._utils"})
    storages = {str(index): tensor.T.tobytes() for index, tensor in enumerate(tensors.values())}

    class Storage(str):
        pass

    class Tensor:
        def __init__(self, key, shape):
            self.arguments = Storage(key), offset, shape, (1, shape[0])[: len(shape)], False, OrderedDict()

        def __reduce__(self):
            return torch_utils._rebuild_tensor_v2, self.arguments

    class Pickler(pickle.Pickler):
        def persistent_id(self, key):
            if isinstance(key, Storage):
                return ("storage", torch.FloatStorage, str(key), "cpu", len(storages[key]) // 4, *[None] * legacy)
            return None

    pickle_data = io.BytesIO()
    with patch.dict(sys.modules, {"torch": torch, "torch._utils": torch_utils}):
        keyed_tensors = zip(tensors.items(), storages, strict=True)
        Pickler(pickle_data, 2).dump(
            OrderedDict((name, Tensor(key, tensor.shape)) for (name, tensor), key in keyed_tensors)
        )
    write_torch_container(path, pickle_data.getvalue(), storages, legacy)


def write_torch_container(path, pickle_data, storages, legacy):
    if legacy:
        header = [pickle.dumps(item, 2) for item in (0x1950A86A20F9469CFC6C, 1001, {"little_endian": True})]
        data = [(len(storages[key]) // 4).to_bytes(8, "little") + storages[key] for key in sorted(storages)]
        path.write_bytes(b"".join([*header, pickle_data, pickle.dumps(sorted(storages), 2), *data]))
        return
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("archive/data.pkl", pickle_data)
        for key, data in storages.items():
            archive.writestr(f"archive/data/{key}", data)
