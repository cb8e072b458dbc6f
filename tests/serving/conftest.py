import os
import re
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from threading import Event, Thread

import httpx
import pytest
import uvicorn

from keras_nmt import Translator
from keras_nmt.cli.messages import format_flag
from keras_nmt.serving.app import create_app
from keras_nmt.serving.model_registry import ModelRegistry, ServedModel
from keras_nmt.serving.server import bind_socket
from keras_nmt.serving.settings import API_KEY_VARIABLE, ServerConfig


@pytest.fixture(autouse=True)
def clear_api_key_and_proxy(monkeypatch):
    monkeypatch.delenv(API_KEY_VARIABLE, raising=False)
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture(scope="session")
def wait_until():
    """Polls a condition. The timeout only prevents a failing test from hanging."""

    def poll_condition(condition):
        deadline = time.monotonic() + 120
        while not (result := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.01)
        return result

    return poll_condition


@pytest.fixture(scope="session")
def translator():
    """Uses float32, in which a translation does not depend on its batch."""
    return Translator.load(engine="ct2", precision="float32")


@pytest.fixture(scope="session")
def model(translator):
    return ServedModel("pretrained", translator)


class ApiClient(httpx.Client):
    def __init__(self, url):
        super().__init__(base_url=url, timeout=120, trust_env=False, verify=False)  # skips loading certificates
        self.url = url

    def translate(self, q, **fields):
        response = self.post("/translate", json={"q": q, **fields})
        assert response.status_code == 200, response.text
        return response.json()

    def get_metric(self, name):
        return float(re.search(rf"(?m)^keras_nmt_{re.escape(name)} (\S+)", self.get("/metrics").text)[1])


@contextmanager
def run_server(models, config):
    with bind_socket("127.0.0.1", 0) as listener:
        listener.listen()
        app = create_app(ModelRegistry(models), config, format_flag)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, ws="none"))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            with ApiClient(url) as client:
                client.get("/health")
                yield client
        finally:
            server.should_exit = True
            thread.join(120)


@pytest.fixture(scope="module")
def client(model):
    """A client of a server with the default configuration."""
    with run_server([model], ServerConfig()) as client:
        yield client


@pytest.fixture
def start_server(model):
    """Starts a server in a thread, and returns its client."""
    with ExitStack() as stack:
        yield lambda *models, **kwargs: stack.enter_context(run_server(models or [model], ServerConfig(**kwargs)))


@pytest.fixture
def start_serve_command(repository_root):
    """Starts `keras-nmt serve`, and returns the process and its client."""
    with ExitStack() as stack:

        def start_process(*options, env=()):
            command = [sys.executable, "-m", "keras_nmt", "serve", "--port", "0", *map(str, options)]
            environment = {**os.environ, "PYTHONPATH": str(repository_root), **dict(env)}
            pipe_kwargs = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
            process = stack.enter_context(subprocess.Popen(command, env=environment, **pipe_kwargs))
            stack.callback(process.kill)
            stderr_lines = []
            for line in process.stderr:
                if url_match := re.search(r"http://127.0.0.1:\d+", line):
                    return process, stack.enter_context(ApiClient(url_match[0]))
                stderr_lines.append(line)
            pytest.fail("".join(stderr_lines))

        yield start_process


@pytest.fixture
def start_upload():
    """Sends a request's headers and a prefix of its body, and returns the open connection."""
    with ExitStack() as stack:

        def send_partial_request(client, content_length, body_prefix):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", client.base_url.port), 120))
            headers = f"Host: localhost\r\nConnection: close\r\nContent-Length: {content_length}\r\n"
            connection.sendall(f"POST /translate HTTP/1.1\r\n{headers}\r\n".encode() + body_prefix)
            return connection

        yield send_partial_request


class SearchSpy:
    """Records the batches that reach the engine, and blocks those that match `should_block` until `unblock`."""

    def __init__(self):
        self.batch_sizes, self.blocked_count = [], 0
        self.should_block = lambda sources: False
        self._unblock_event = Event()
        self.unblock = self._unblock_event.set

    def record_batch(self, sources):
        self.batch_sizes.append(len(sources))
        if self.should_block(sources):
            self.blocked_count += 1
            assert self._unblock_event.wait(120)


@pytest.fixture
def search_spy(translator, monkeypatch):
    search_spy, search = SearchSpy(), translator.engine.search

    def record_and_search(sources, target_language, options):
        if sources:
            search_spy.record_batch(sources)
        return search(sources, target_language, options)

    monkeypatch.setattr(translator.engine, "search", record_and_search)
    monkeypatch.setattr("keras_nmt.serving.service.get_cpu_count", lambda: 2)
    yield search_spy
    search_spy.unblock()
