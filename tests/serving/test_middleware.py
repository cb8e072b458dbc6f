import pytest

from keras_nmt import UserError
from keras_nmt.serving import request_parsing
from keras_nmt.serving.settings import ServerConfig


def get_status(client, path="/detect", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    response = client.post(path, data={"q": "你好"}, headers=headers)
    assert response.status_code == 200 or response.json()["error"]
    return response.status_code


def test_oversized_body_or_list_returns_413(start_server, start_upload):
    client = start_server(max_body=1000, max_texts=2)
    assert client.post("/translate", content=b"q=" + b"1" * 998).status_code == 200
    for request_kwargs, expected_reason in [
        ({"content": b"q=" + b"1" * 999}, "1,000 bytes"),
        ({"content": iter([b"q=", b"1" * 999])}, "1,000 bytes"),  # chunked, so no length is declared
        ({"json": {"q": ["a", "b", "c"]}}, "2 texts"),
        ({"data": {"q": ["a"] * 100}}, "fields"),
    ]:
        response = client.post("/translate", **request_kwargs)
        assert response.status_code == 413
        assert expected_reason in response.json()["error"]
    assert start_upload(client, 10**10, b"q=").recv(12) == b"HTTP/1.1 413"  # without waiting for the rest


def test_oversized_alignment_request_returns_413(client):
    response = client.post("/translate", json={"q": ["好" * 25_000, "坏" * 25_001], "alignment": True})
    assert (response.status_code, "50,000 characters" in response.json()["error"]) == (413, True)


def test_stalled_upload_returns_408(client, start_upload, monkeypatch):
    monkeypatch.setattr(request_parsing, "UPLOAD_TIMEOUT_SECONDS", 0.01)
    assert start_upload(client, 100, b"q=").recv(12) == b"HTTP/1.1 408"


def test_api_key_is_required_for_translate_detect_and_metrics(start_server):
    client = start_server(api_key="correct-key")
    for path in ("/translate", "/detect"):
        assert get_status(client, path) == get_status(client, path, authorization="Bearer wrong-key") == 403
        assert get_status(client, path, authorization="bearer correct-key") == 200
        for key, expected in [("correct-key", 200), ("", 403), ("芝麻", 403), (["correct-key"], 403), (True, 403)]:
            assert client.post(path, json={"q": "你好", "api_key": key}).status_code == expected
    assert client.get("/metrics").status_code == 403
    assert client.get("/metrics", headers={"Authorization": "Bearer correct-key"}).status_code == 200
    assert all(client.get(path).status_code == 200 for path in ("/", "/health", "/languages", "/docs"))
    assert get_status(client, host="translate.example", authorization="Bearer correct-key") == 200


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        *((host, 200) for host in ("localhost:5000", "LOCALHOST", "app.localhost", "127.0.0.1:1", "[::1]:5000")),
        *((host, 403) for host in ("rebound.example:5000", "localhost.example", "127.0.0.1.example", "[broken")),
    ],
)
def test_host_check_accepts_only_localhost_and_ip_addresses(client, host, expected):
    assert get_status(client, host=host) == client.get("/health", headers={"Host": host}).status_code == expected


def test_cross_origin_post_returns_403(client):
    for origin in ("https://other.example", "null", "http://127.0.0.1:1"):
        assert get_status(client, origin=origin) == 403
    for origin in (client.url, "chrome-extension://abc", "moz-extension://abc", "app://notes"):
        assert get_status(client, origin=origin) == 200
    assert get_status(client, origin="https://proxy.example", sec_fetch_site="same-origin") == 200


def test_allowed_hosts_and_origins_are_accepted(start_server):
    client = start_server(allowed_hosts=["proxy.example"], allowed_origins=["https://friend.example"])
    assert get_status(client, host="proxy.example:8080") == get_status(client, origin="https://friend.example") == 200
    assert get_status(client, host="other.example") == get_status(client, origin="https://other.example") == 403
    preflight_headers = {"Origin": "https://friend.example", "Access-Control-Request-Method": "POST"}
    assert (
        client.options("/translate", headers=preflight_headers).headers["access-control-allow-origin"]
        == preflight_headers["Origin"]
    )


def test_public_server_accepts_any_host_but_rejects_cross_origin_posts(start_server):
    client = start_server(is_public=True, allow_anonymous=True)
    assert get_status(client, host="translate:5000") == 200
    assert get_status(client, origin="https://other.example") == 403


def test_rejection_names_the_flag_that_allows_the_request(client):
    for headers, flag in [({"Host": "other.example"}, "--allow-host"), ({"Origin": "null"}, "--allow-origin")]:
        assert flag in client.post("/detect", data={"q": "你好"}, headers=headers).json()["error"]


def test_public_config_requires_an_api_key():
    with pytest.raises(UserError, match="needs a key") as error:
        ServerConfig(is_public=True)
    assert error.value.parameters == ["api_key", "allow_anonymous"]


def test_unexpected_error_is_logged_without_the_request_text(client, translator, monkeypatch, capfd, caplog):
    def raise_error(texts, *_, **__):
        raise RuntimeError(texts)

    monkeypatch.setattr(translator, "translate", raise_error)
    response = client.post("/translate", json={"q": "a confidential matter"})
    log_text = capfd.readouterr().err + caplog.text
    assert (response.status_code, "RuntimeError" in log_text) == (500, True)
    assert "confidential" not in log_text + response.json()["error"]
