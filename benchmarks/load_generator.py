"""A server subprocess, and low-overhead HTTP clients for it, since they share its CPU cores."""

import json
import os
import re
import selectors
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import Thread
from typing import NamedTuple
from urllib.request import ProxyHandler, build_opener

from processes import ROOT

HOST = "127.0.0.1"
_TIMEOUT_SECONDS = 300
_CONTENT_LENGTH_PATTERN = re.compile(rb"(?i)content-length: (\d+)")


class Response(NamedTuple):
    status: int  # 0 if the connection was closed
    body: bytes
    seconds: float

    @property
    def text(self) -> str | None:
        return json.loads(self.body)["translatedText"] if self.status == 200 else None


@contextmanager
def run_server(*options: object) -> Iterator[int]:
    """Run `keras-nmt serve` with its cache disabled, and yield its port."""
    command = [sys.executable, "-m", "keras_nmt", "serve", "--port", "0", "--cache", "off", *map(str, options)]
    environment = {name: value for name, value in os.environ.items() if name != "KERAS_NMT_API_KEY"}
    environment["PYTHONPATH"] = str(ROOT)
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, encoding="utf-8") as process:
        try:
            for line in process.stderr:
                if match := re.search(rf"http://{HOST}:(\d+)", line):
                    break
                sys.stderr.write(line)
            else:
                sys.exit("The server did not start.")
            Thread(target=sys.stderr.writelines, args=[process.stderr], daemon=True).start()
            yield int(match[1])
        finally:
            process.terminate()
            process.wait()


def read_metric(port: int, name: str) -> float:
    with build_opener(ProxyHandler({})).open(f"http://{HOST}:{port}/metrics") as response:
        return float(re.search(rf"(?m)^{name} (\S+)", response.read().decode())[1])


def build_request(text: str, source: str = "zh", target: str = "en") -> bytes:
    body = json.dumps({"q": text, "source": source, "target": target}, ensure_ascii=False).encode()
    header = (
        f"POST /translate HTTP/1.1\r\nHost: {HOST}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    )
    return header.encode() + b"\r\n\r\n" + body


class Client:
    """A keep-alive connection with at most one request in flight."""

    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection((HOST, port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def send_request(self, request: bytes) -> None:
        self.buffer, self.start_time = b"", time.perf_counter()
        self.socket.sendall(request)

    def read_response(self) -> Response | None:
        """Receive the available bytes. Return the response if it is complete, and otherwise None."""
        data = self.socket.recv(2**20)
        if not data:
            return Response(0, b"", time.perf_counter() - self.start_time)
        self.buffer += data
        header, separator, body = self.buffer.partition(b"\r\n\r\n")
        if not separator or len(body) < int(_CONTENT_LENGTH_PATTERN.search(header)[1]):
            return None
        return Response(int(header[9:12]), body, time.perf_counter() - self.start_time)

    def send_and_wait(self, request: bytes) -> Response:
        self.send_request(request)
        while not (response := self.read_response()):
            pass
        return response


def run_clients(port: int, requests: Sequence[bytes], client_count: int) -> tuple[list[Response], float]:
    """Send `requests` from `client_count` closed-loop clients. Return the responses in order, and the seconds."""
    pending_requests = enumerate(requests)
    responses: dict[int, Response] = {}
    with selectors.DefaultSelector() as selector:

        def send_next(client: Client) -> None:
            if next_request := next(pending_requests, None):
                client.index = next_request[0]
                client.send_request(next_request[1])
            else:
                selector.unregister(client.socket)
                client.socket.close()

        clients = [Client(port) for _ in range(client_count)]
        start_time = time.perf_counter()
        for client in clients:
            selector.register(client.socket, selectors.EVENT_READ, client)
            send_next(client)
        while selector.get_map():
            ready_events = selector.select(_TIMEOUT_SECONDS)
            if not ready_events:
                sys.exit("The server timed out.")
            for key, _ in ready_events:
                if response := key.data.read_response():
                    if not response.status:
                        sys.exit("The server closed a connection without a response.")
                    responses[key.data.index] = response
                    send_next(key.data)
    return [responses[index] for index in range(len(requests))], time.perf_counter() - start_time
