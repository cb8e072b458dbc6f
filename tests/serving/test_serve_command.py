import json
import logging
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from fastapi import FastAPI

from keras_nmt.models.model_directory import PRETRAINED_DIRECTORY
from keras_nmt.serving.server import TranslationServer
from keras_nmt.serving.settings import API_KEY_VARIABLE

CT2_OPTIONS = ["--engine", "ct2", "--precision", "float32"]


def test_server_translations_match_the_translate_command(start_serve_command, run_cli, starter_pairs):
    texts = [text for pair in starter_pairs[::150] for text in pair] + [
        "$350",
        "`a b c d` 好",
        "订单80417共1,234.5元。下雨了。" * 30,
    ]
    expected = run_cli("translate", *CT2_OPTIONS, *texts).out.splitlines()
    _, client = start_serve_command(*CT2_OPTIONS)
    with ThreadPoolExecutor(8) as executor:
        assert [response["translatedText"] for response in executor.map(client.translate, texts)] == expected


def test_sigterm_completes_requests_and_logs_no_request_data(
    start_serve_command, start_upload, tmp_path, wait_until, model
):
    (tmp_path / "second").symlink_to(PRETRAINED_DIRECTORY)
    model_options = ["--model", PRETRAINED_DIRECTORY, "--model", tmp_path / "second"]
    process, client = start_serve_command(*CT2_OPTIONS, *model_options, env={API_KEY_VARIABLE: "correct-key"})
    assert [entry["name"] for entry in client.get("/health").json()["models"]] == ["pretrained", "second"]
    assert client.post("/translate", params={"q": "confidential", "api_key": "correct-key"}).status_code == 200
    assert client.post("/translate", params={"q": "confidential"}).status_code == 403
    multipart_headers = {"Content-Type": "multipart/form-data; boundary=x"}
    assert client.post("/translate", content="confidential", headers=multipart_headers).status_code == 400

    text = "我喜欢喝茶。" * 60
    body = json.dumps({"q": text, "api_key": "correct-key"}).encode()
    connection = start_upload(client, len(body), body[:10])
    client.get("/health")  # by now the server has read the upload's headers
    process.terminate()
    wait_until(lambda: is_connection_refused(client.base_url.port))
    connection.sendall(body[10:])
    with connection.makefile("rb") as stream:
        response = json.loads(stream.read().partition(b"\r\n\r\n")[2])
    assert [response["translatedText"]] == model.translator.translate([text])
    assert process.communicate(timeout=120) == ("", "")
    assert process.returncode == 0


def is_connection_refused(port):
    with socket.socket() as client_socket:
        return client_socket.connect_ex(("127.0.0.1", port)) != 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--host", "0.0.0.0"], "needs a key"),
        (["--api-key", ""], "key is empty"),
        (["--api-key", "correct-key", "--no-api-key"], "contradicts"),
        (["--port", "70000"], "--port must be"),
        (["--max-queue", "0"], "--max-queue must be"),
        (["--max-beam", "65"], "beam must be"),
        (["--beam", "17"], "--max-beam"),
        (["--allow-origin", "example.com"], "https://example.com"),
        (["--cache", "disk"], "--cache takes"),
        (["--model", "a/run", "--model", "b/run"], "named run"),
        (["--model", "nowhere"], "not a model directory"),
        (["--model", "model.h5"], "the directory that it was exported from"),
    ],
)
def test_invalid_options_are_rejected(run_cli_expecting_error, options, message):
    assert message in run_cli_expecting_error("serve", "--port", 0, *CT2_OPTIONS, *options)


def test_port_in_use_is_named_in_the_error(run_cli_expecting_error, client):
    assert f"port {client.base_url.port}" in run_cli_expecting_error("serve", "--port", client.base_url.port)


def test_no_api_key_flag_allows_a_public_host(run_cli, monkeypatch):
    addresses = []  # nothing listens: the socket is only bound
    monkeypatch.setattr(
        TranslationServer, "serve_forever", lambda server: addresses.append(server.listener.getsockname()[0])
    )
    run_cli("serve", "--port", 0, *CT2_OPTIONS, "--host", "0.0.0.0", "--no-api-key")
    assert addresses == ["0.0.0.0"]


def test_creating_a_server_keeps_existing_log_handlers_open(tmp_path):
    with closing(logging.FileHandler(tmp_path / "application.log")) as handler, socket.socket() as listener:
        TranslationServer(FastAPI(), listener)
        assert handler.stream is not None
