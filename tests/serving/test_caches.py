import asyncio
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from copy import copy
from pathlib import Path

import pytest
import redis

from keras_nmt import Translator
from keras_nmt.serving import caches
from keras_nmt.serving.model_registry import ServedModel

TEXT = "我喜欢喝茶。"


class RedisServer:
    def __init__(self, directory, wait_until):
        self.directory, self.wait_until = directory, wait_until
        self.url = f"unix://{directory}/redis.sock"
        self.client = redis.Redis.from_url(self.url)

    def start(self):
        command = ["redis-server", "--port", "0", "--unixsocket", Path(self.directory, "redis.sock"), "--save", ""]
        self.process = subprocess.Popen(command, cwd=self.directory, stdout=subprocess.DEVNULL)
        self.wait_until(self.is_ready)

    def is_ready(self):
        with suppress(redis.ConnectionError):
            return self.client.ping()
        return False

    def stop(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def redis_server(wait_until):
    if shutil.which("redis-server") is None:
        pytest.skip("not on PATH: redis-server")
    with tempfile.TemporaryDirectory() as directory:  # tmp_path is too long for a Unix socket address
        server = RedisServer(directory, wait_until)
        server.start()
        yield server
        server.stop()


@pytest.fixture
def long_redis_timeout(monkeypatch):
    """A loaded test machine must not trigger the Redis timeout."""
    monkeypatch.setattr(caches, "REDIS_TIMEOUT_SECONDS", 60)


def test_service_translates_only_uncached_texts(start_server):
    client = start_server()
    expected = client.translate(TEXT)["translatedText"]
    assert client.translate(["再见", TEXT])["translatedText"][1] == expected
    assert [client.get_metric(name) for name in ("cache_hits_total", "cache_misses_total", "batch_size_sum")] == [
        1,
        2,
        2,
    ]


def test_cache_key_includes_every_option_that_changes_the_output(start_server):
    client = start_server()
    variants = [
        {},
        {"beam": 2},
        {"length_penalty": 0.5},
        {"target": "zh"},
        {"target": "zh-Hant"},
        {"alternatives": 1},
        {"alternatives": 2},
        {"alignment": True},
        {"glossary": {"茶": "chai"}},
        {"glossary": {"茶": "cha"}},
    ]
    expected = [client.translate(TEXT, **fields) for fields in variants]
    assert client.get_metric("cache_hits_total") == 0
    assert [client.translate(TEXT, **fields) for fields in variants] == expected
    assert client.get_metric("cache_hits_total") == len(variants)


def test_different_models_do_not_share_entries(start_server, model, translator):
    retrained = copy(translator)
    retrained.compute_content_hash = lambda: "other weights"
    client = start_server(model, ServedModel("retrained", retrained), ServedModel("same", translator))
    for name in ("pretrained", "retrained", "same"):
        client.translate(TEXT, model=name)
    assert (client.get_metric("cache_misses_total"), client.get_metric("cache_hits_total")) == (2, 1)
    assert ServedModel("int8", Translator.load(engine="ct2", precision="int8")).fingerprint != model.fingerprint


def test_memory_cache_evicts_least_recently_used_entries():
    async def fill_cache():
        cache = caches.MemoryCache(max_bytes=20_000)
        for index in range(100):
            await cache.set_many({str(index): b"x" * 600, "huge": b"x" * 19_000})
            await cache.get_many(["0"])
        return await cache.get_many([*map(str, range(100)), "huge"])

    cached_indices = [index for index, value in enumerate(asyncio.run(fill_cache())) if value]
    assert cached_indices == [0, *range(81, 100)]


def test_replicas_share_redis_entries(redis_server, long_redis_timeout, start_server):
    first_client, second_client = start_server(cache=redis_server.url), start_server(cache=redis_server.url)
    assert first_client.translate(TEXT, alignment=True) == second_client.translate(TEXT, alignment=True)
    assert (second_client.get_metric("cache_hits_total"), second_client.get_metric("batch_size_count")) == (1, 0)
    [key] = redis_server.client.keys()
    assert 0 < redis_server.client.ttl(key) <= caches.REDIS_TTL_SECONDS


@pytest.mark.parametrize("invalid_value", [b"\xff", b"[]", b'{"translatedText": 1}'])
def test_invalid_redis_value_is_a_cache_miss(redis_server, long_redis_timeout, start_server, invalid_value):
    client = start_server(cache=redis_server.url)
    expected = client.translate(TEXT)
    redis_server.client.set(redis_server.client.keys()[0], invalid_value)
    assert client.translate(TEXT) == expected


def test_service_translates_during_a_redis_outage_and_reconnects(
    redis_server, long_redis_timeout, start_server, monkeypatch, caplog
):
    client = start_server(cache=redis_server.url)
    expected = client.translate(TEXT)
    redis_server.stop()
    assert client.translate(TEXT) == expected
    assert "Redis failed" in caplog.text
    redis_server.start()
    monkeypatch.setattr(caches, "REDIS_COOLDOWN_SECONDS", 0)
    assert client.translate(TEXT) == expected
    assert len(redis_server.client.keys()) == 1


def test_redis_timeout_starts_a_cooldown(redis_server, start_server, translator, monkeypatch):
    monkeypatch.setattr(caches, "REDIS_COOLDOWN_SECONDS", 600)
    client = start_server(cache=redis_server.url)
    client.translate(TEXT)
    redis_server.process.send_signal(signal.SIGSTOP)
    for text in (TEXT, "你好", "再见"):
        assert [client.translate(text)["translatedText"]] == translator.translate([text])
    assert client.get_metric("cache_errors_total") == 1
