"""Reading a Marian model, and rejecting invalid ones. tests/reference checks numerical equivalence."""

import hashlib
import json
import os
import pickle
import shutil
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from keras_nmt.interop.opus.config import MarianConfig
from keras_nmt.interop.opus.repository import ModelRepository
from keras_nmt.interop.opus.tokenizers import read_dictionaries
from keras_nmt.interop.opus.weights import read_tensors
from tests.interop.marian_files import write_json, write_tiny_model, write_torch_container, write_torch_file

BOTH_FORMATS = pytest.mark.parametrize("legacy", [True, False], ids=["legacy", "zip"])
FC1_KEY = "model.encoder.layers.0.fc1.weight"


@pytest.fixture(scope="module")
def template_directory(tmp_path_factory, starter_pairs):
    return write_tiny_model(tmp_path_factory.mktemp("hub") / "marian", starter_pairs[::20], "en-zh")


@pytest.fixture
def marian_directory(template_directory, tmp_path):
    return shutil.copytree(template_directory, tmp_path / "marian")


@pytest.fixture
def tensors(marian_directory):
    """The model's tensors. The weights file is deleted, for the test to rewrite."""
    loaded_tensors = {
        name: np.array(tensor) for name, tensor in load_file(marian_directory / "model.safetensors").items()
    }
    (marian_directory / "model.safetensors").unlink()
    return loaded_tensors


@pytest.fixture
def run_failing_import(run_cli_expecting_error, marian_directory, tmp_path):
    def run_import(*options):
        message = run_cli_expecting_error("import", marian_directory, "--out", tmp_path / "out", *options)
        assert [path.name for path in tmp_path.iterdir()] == ["marian"]
        return message

    return run_import


def update_json(path, **changes):
    write_json(path, json.loads(path.read_bytes()) | changes)


def load_marian_config(directory):
    return MarianConfig.from_dict(ModelRepository(str(directory)).read_json("config.json"), "marian")


@BOTH_FORMATS
def test_pytorch_files_are_read_without_pytorch(marian_directory, tensors, legacy):
    angles = np.arange(512)[:, None] / 10000 ** (np.arange(16) / 16)
    positions = np.hstack([np.sin(angles), np.cos(angles)]).astype("float16").astype("float32")
    extra_tensors = {
        "lm_head.weight": tensors["model.shared.weight"],
        "model.encoder.embed_positions.weight": positions,
    }
    write_torch_file(marian_directory / "pytorch_model.bin", tensors | extra_tensors, legacy)
    np.testing.assert_equal(
        read_tensors(marian_directory / "pytorch_model.bin", load_marian_config(marian_directory)), tensors
    )


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_read_tensors_accepts_half_precision_and_any_tied_embedding_name(marian_directory, tensors, dtype):
    half_precision_tensors = {
        name.replace("model.shared", "lm_head"): tensor.astype(dtype) for name, tensor in tensors.items()
    }
    save_file(half_precision_tensors, marian_directory / "model.safetensors")
    table = read_tensors(marian_directory / "model.safetensors", load_marian_config(marian_directory))[
        "model.shared.weight"
    ]
    assert table.dtype == "float32"
    np.testing.assert_allclose(table, tensors["model.shared.weight"], atol=0.002)


@pytest.mark.parametrize("container", ["legacy", "zip", "bare"])
def test_pickle_that_would_run_code_is_rejected(marian_directory, tensors, run_failing_import, tmp_path, container):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    malicious_pickle = pickle.dumps({"model.shared.weight": Payload()}, 2)
    write_torch_container(marian_directory / "pytorch_model.bin", malicious_pickle, {}, container == "legacy")
    if container == "bare":
        (marian_directory / "pytorch_model.bin").write_bytes(malicious_pickle)
    assert ".mkdir, which was not run" in run_failing_import()
    assert not (tmp_path / "ran").exists()


@BOTH_FORMATS
@pytest.mark.parametrize("offset", [-1, 1])
def test_tensor_outside_its_storage_is_rejected(marian_directory, tensors, run_failing_import, legacy, offset):
    write_torch_file(marian_directory / "pytorch_model.bin", tensors, legacy, offset)
    assert "outside its storage" in run_failing_import()


@BOTH_FORMATS
def test_truncated_weights_file_is_rejected(marian_directory, tensors, run_failing_import, legacy):
    path = marian_directory / "pytorch_model.bin"
    write_torch_file(path, tensors, legacy)
    path.write_bytes(path.read_bytes()[:-100])
    assert "pytorch_model.bin cannot be read as weights" in run_failing_import()


def test_compressed_archive_is_rejected(marian_directory, tensors, run_failing_import):
    with zipfile.ZipFile(marian_directory / "pytorch_model.bin", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("archive/data.pkl", bytes(10**6))
    assert "compressed" in run_failing_import()


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({FC1_KEY: None}, f"{FC1_KEY} is missing"),
        ({FC1_KEY: np.zeros((32, 48), "float32")}, "is (32, 48), expected shape (48, 32)"),
        ({FC1_KEY: np.full((48, 32), np.nan, "float32")}, "not finite"),
        ({"model.encoder.layer_norm.weight": np.ones(32, "float32")}, "model.encoder.layer_norm.weight"),
        ({"lm_head.weight": np.ones((3, 32), "float32")}, "separate embeddings"),
        ({"model.decoder.embed_positions.weight": np.ones((512, 32), "float32")}, "learned position"),
    ],
)
def test_mismatched_weights_are_named_in_the_error(marian_directory, tensors, run_failing_import, changes, expected):
    modified_tensors = {name: tensor for name, tensor in (tensors | changes).items() if tensor is not None}
    save_file(modified_tensors, marian_directory / "model.safetensors")
    assert expected in run_failing_import()


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"model_type": "t5", "architectures": ["T5ForConditionalGeneration"]}, "t5 (T5ForConditionalGeneration)"),
        ({"model_type": "m2m_100", "architectures": None}, "architecture m2m_100."),
        ({"activation_function": "mish"}, "activation_function = mish"),
        ({"share_encoder_decoder_embeddings": False}, "share_encoder_decoder_embeddings = False"),
        ({"scale_embedding": False}, "scale_embedding = False"),
        ({"normalize_before": True}, "normalize_before = True"),
        ({"decoder_ffn_dim": 64}, "decoder_ffn_dim = 64"),
        ({"d_model": "wide"}, "d_model"),
        ({"encoder_layers": 10**9}, "layers.1.fc1.weight is missing"),
        ({"max_position_embeddings": 16}, "max_position_embeddings = 16"),
        ({"vocab_size": 70_000}, "70,000"),
        ({"eos_token_id": 2}, "</s> at the ids in config.json"),
    ],
)
def test_unsupported_config_is_named_in_the_error(marian_directory, run_failing_import, changes, expected):
    update_json(marian_directory / "config.json", **changes)
    assert expected in run_failing_import()


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("model.safetensors", None, "has no model.safetensors or pytorch_model.bin"),
        ("model.safetensors", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("model.safetensors", b"<html>", "cannot be read as weights"),
        ("source.spm", None, "has no source.spm"),
        ("target.spm", b"<html>", "not a SentencePiece model"),
        ("vocab.json", b"{", "not valid JSON"),
        ("config.json", b"[]", "must hold a JSON object"),
    ],
)
def test_missing_or_corrupt_file_is_named_in_the_error(marian_directory, run_failing_import, name, content, expected):
    (marian_directory / name).unlink()
    if content:
        (marian_directory / name).write_bytes(content)
    assert expected in run_failing_import()


@pytest.mark.parametrize(
    ("languages", "options", "expected"),
    [
        ("en de", [], "from en into de"),
        ("en de", ["--direction", "en-zh"], "has no tag for Chinese"),
        ("eng zho", ["--direction", "zh-en"], "--direction cannot be zh-en"),
    ],
)
def test_unsupported_languages_are_rejected(marian_directory, run_failing_import, languages, options, expected):
    source, target = languages.split()
    update_json(marian_directory / "tokenizer_config.json", source_lang=source, target_lang=target)
    vocabulary = (marian_directory / "vocab.json").read_text("utf-8")
    (marian_directory / "vocab.json").write_text(vocabulary.replace(">>cmn_", ">>other_"), "utf-8")
    assert expected in run_failing_import(*options)


def test_multilingual_model_requires_a_direction(marian_directory, run_failing_import):
    update_json(marian_directory / "tokenizer_config.json", target_lang="mul")
    assert "add --direction" in run_failing_import()
    dictionaries, target_language = read_dictionaries(
        ModelRepository(str(marian_directory)), load_marian_config(marian_directory), "en-zh"
    )
    assert (target_language, dictionaries.en.tag, dictionaries.zh.tag) == ("zh", ">>cmn_Hans<<", None)


def test_missing_input_or_nonempty_output_directory_is_rejected(run_cli_expecting_error, marian_directory, tmp_path):
    assert "neither a directory nor a hub name" in run_cli_expecting_error(
        "import", tmp_path / "nothing", "--out", tmp_path / "out"
    )
    assert "already exists" in run_cli_expecting_error("import", marian_directory, "--out", marian_directory)


FETCH_SCRIPT = """
from huggingface_hub import constants
from keras_nmt import UserError
from keras_nmt.cli.main import main
from keras_nmt.interop.opus.repository import ModelRepository

def fetch_weights(name, revision=None):
    try:
        print(ModelRepository(name, revision).get_file("model.safetensors", "pytorch_model.bin").stat().st_size)
    except UserError as error:
        print(str(error).splitlines()[0])

fetch_weights("ours/marian", "v1")
fetch_weights("ours/nothing")
fetch_weights("ours/forbidden")
try:
    main(["import", "ours/t5", "--out", "out"])
except SystemExit:
    constants.HF_HUB_OFFLINE = True
    fetch_weights("ours/marian", "v1")
"""


def test_files_are_downloaded_from_the_hub_and_cached(run_python, tmp_path):
    files = {
        "/ours/marian/resolve/v1/pytorch_model.bin": b"weights",
        "/ours/t5/resolve/main/config.json": b'{"model_type": "t5"}',
        "/ours/t5/resolve/main/model.safetensors": b"weights",
    }
    downloaded_paths = []

    class MockHubHandler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            body = files.get(self.path, b"")
            self.send_response(200 if body else 403 if "forbidden" in self.path else 404)
            if not body and "forbidden" not in self.path:
                self.send_header("X-Error-Code", "RepoNotFound" if "nothing" in self.path else "EntryNotFound")
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            downloaded_paths.extend({self.path} & files.keys())
            self.wfile.write(files.get(self.path, b""))

    with ThreadingHTTPServer(("127.0.0.1", 0), MockHubHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        environment = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            **dict.fromkeys(("HF_HOME", "HF_HUB_CACHE"), str(tmp_path)),
            **dict.fromkeys(("HF_HUB_DISABLE_IMPLICIT_TOKEN", "HF_HUB_DISABLE_TELEMETRY"), "1"),
            "HF_HUB_OFFLINE": "0",
            "HF_HUB_ETAG_TIMEOUT": "60",
            "no_proxy": "127.0.0.1",
        }
        process = run_python("-c", FETCH_SCRIPT, env=environment, cwd=tmp_path)
        server.shutdown()
    online, missing, forbidden, offline = process.stdout.splitlines()
    assert online == offline == "7"
    assert missing == "ours/nothing is neither a directory nor a readable model on the hub."
    assert forbidden.startswith("Could not download pytorch_model.bin of ours/forbidden: ")
    assert "ours/t5 has the architecture t5" in process.stderr
    assert downloaded_paths == list(files)[:2]  # and not the weights of the model that was rejected
