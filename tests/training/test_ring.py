"""The connections between workers. Each worker is a thread here, on a loopback port that the test picked."""

import io
import json
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import numpy as np
import pytest

from keras_nmt.errors import UserError
from keras_nmt.training import ring
from keras_nmt.training.cluster import Cluster, check_compatibility
from keras_nmt.training.ring import SECRET_VARIABLE, Address, WorkerLostError, connect_ring, derive_key

KEY, OTHER_KEY = b"k" * 32, b"o" * 32


@pytest.fixture(autouse=True)
def short_timeouts(monkeypatch):
    monkeypatch.setattr(ring, "JOIN_TIMEOUT_SECONDS", 20)
    monkeypatch.setattr(ring, "_LINGER_SECONDS", 1)


@pytest.fixture
def listeners(monkeypatch):
    """Binds a free loopback port for each worker in advance, so that no other process can take it."""
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(4)]
        by_address = {Address(*listener.getsockname()): listener for listener in sockets}
        monkeypatch.setattr(socket, "create_server", lambda address, family: by_address[address])
        yield by_address


def run_workers(addresses, function, keys=None):
    """The future of `function(ring)` for each rank."""

    def run_worker(rank):
        with connect_ring(addresses, rank, keys[rank] if keys else KEY) as connection:
            return function(connection)

    with ThreadPoolExecutor(len(addresses)) as pool:
        return [pool.submit(run_worker, rank) for rank in range(len(addresses))]


def sum_ones(connection):
    return connection.all_reduce(np.ones(1)).item()


@pytest.mark.parametrize("worker_count", [2, 3, 4])
def test_all_reduce_gives_every_worker_the_same_sum(listeners, worker_count):
    generator = np.random.default_rng(worker_count)
    lengths = (0, 1, 7, 3_000_001)  # the last exceeds the socket buffers
    inputs = [generator.standard_normal((worker_count, length), np.float32) for length in lengths]
    futures = run_workers(
        list(listeners)[:worker_count],
        lambda connection: [connection.all_reduce(rows[connection.rank]) for rows in inputs],
    )
    for rows, *totals in zip(inputs, *(future.result() for future in futures), strict=True):
        np.testing.assert_allclose(totals[0], rows.sum(axis=0), atol=1e-5)
        assert all(np.array_equal(totals[0], total) for total in totals)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_listener_binds_only_the_configured_address(host):
    with ring._create_listener(Address(host, 0)) as listener:
        assert listener.getsockname()[0] == "127.0.0.1"
        with pytest.raises(UserError, match=r"Cannot listen on 127\.0\.0\.1:\d+.*free port"):
            ring._create_listener(Address(*listener.getsockname()))


@pytest.mark.parametrize(("secret", "cause"), [("", "not set"), ("hunter2", "too short")])
def test_missing_or_short_secret_is_rejected(run_cli_expecting_error, monkeypatch, tmp_path, listeners, secret, cause):
    cluster = {"worker": list(map(str, listeners))}
    monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": cluster, "task": {"type": "worker", "index": 0}}))
    monkeypatch.setenv(SECRET_VARIABLE, secret)
    message = run_cli_expecting_error("train", "--out", tmp_path / "run")
    assert SECRET_VARIABLE in message and cause in message and "hunter2" not in message


def test_key_depends_on_the_secret_but_not_on_a_trailing_newline(monkeypatch):
    keys = []
    for secret in ("密码" * 8, "密码" * 8 + "\n", "密码" * 9):
        monkeypatch.setenv(SECRET_VARIABLE, secret)
        keys.append(derive_key())
    assert keys[0] == keys[1] != keys[2]


def test_wrong_secret_is_an_error_on_both_workers(listeners):
    for future in run_workers(list(listeners)[:2], sum_ones, [KEY, OTHER_KEY]):
        with pytest.raises(UserError, match=f"Authentication with .* failed. Set {SECRET_VARIABLE}"):
            future.result()


def test_unauthenticated_clients_do_not_disturb_the_workers(listeners, caplog):
    addresses = list(listeners)[:2]
    with socket.create_connection(addresses[0]), socket.create_connection(addresses[0]) as plain_client:
        plain_client.sendall(b"GET / HTTP/1.1\r\n\r\n")
        assert [future.result() for future in run_workers(addresses, sum_ones)] == [2, 2]
    assert "Rejected a connection from 127.0.0.1" in caplog.text


def test_server_with_a_certificate_in_place_of_the_secret_is_rejected(listeners, tmp_path):
    certificate = tmp_path / "server.pem"
    command = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=127.0.0.1"]
    subprocess.run([*command, "-keyout", certificate, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    addresses = list(listeners)[:2]
    with ThreadPoolExecutor(1) as pool:
        connect_future = pool.submit(connect_ring, addresses, 0, KEY)
        with suppress(OSError):
            context.wrap_socket(listeners[addresses[1]].accept()[0], server_side=True).close()
        with pytest.raises(UserError, match="Authentication with"):
            connect_future.result()


def test_absent_worker_is_named_after_the_timeout(listeners, monkeypatch):
    monkeypatch.setattr(ring, "JOIN_TIMEOUT_SECONDS", 0.3)
    addresses = list(listeners)[:2]
    with pytest.raises(UserError, match=f"{addresses[1]} did not join"):
        connect_ring(addresses, 0, KEY)


def test_exit_of_one_worker_ends_all_others(listeners):
    futures = run_workers(list(listeners), lambda connection: connection.rank == 2 or sum_ones(connection))
    assert [isinstance(future.exception(), WorkerLostError) for future in futures] == [True, True, False, True]


def test_workers_with_different_transports_are_rejected(listeners):
    transports = ("tls", "tensorflow")
    futures = run_workers(
        list(listeners)[:2], lambda connection: check_compatibility(connection, transports[connection.rank])
    )
    assert all("same `all_reduce`" in str(future.exception()) for future in futures)


def test_pickled_command_is_never_loaded(listeners):
    stream = io.BytesIO()
    np.savez(stream, name=np.array([{"an": "object"}]))

    def send_or_receive(connection):
        cluster = Cluster(connection, devices=None)
        return cluster._broadcast_bytes(stream.getvalue()) if cluster.is_chief else cluster.receive_command()

    with pytest.raises(ValueError, match="allow_pickle=False"):
        run_workers(list(listeners)[:2], send_or_receive)[1].result()
