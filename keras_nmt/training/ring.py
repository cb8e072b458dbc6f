"""A ring of TLS connections between the workers of a cluster, authenticated by a pre-shared key. No TensorFlow.

TensorFlow's own gRPC server cannot serve here: it always binds 0.0.0.0, and takes no credentials from Python.
"""

import hashlib
import logging
import os
import socket
import ssl
import threading
import time
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple, Self

import numpy as np

from keras_nmt.errors import Parameter, UserError

logger = logging.getLogger(__name__)

SECRET_VARIABLE = "KERAS_NMT_CLUSTER_SECRET"
JOIN_TIMEOUT_SECONDS = 600.0
_MIN_SECRET_LENGTH = 16
_HANDSHAKE_TIMEOUT_SECONDS = 10.0
_RETRY_INTERVAL_SECONDS = 0.1
_LINGER_SECONDS = 2.0  # after a failed handshake, so that the previous worker's own attempt fails too
_PSK_IDENTITY = "keras-nmt"
# An unreachable peer is detected after 2 minutes. A read timeout would also end a long validation or compilation.
_TCP_OPTIONS = {"TCP_NODELAY": 1, "TCP_KEEPIDLE": 60, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 6}


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        """`text` is `host:port` or `[IPv6 address]:port`. Anything else raises ValueError."""
        host, _, port = text.rpartition(":")
        if not host.strip("[]").encode("idna") or not 0 < int(port) < 2**16:  # an empty host binds every interface
            raise ValueError(text)
        return cls(host.strip("[]"), int(port))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class WorkerLostError(UserError):
    def __init__(self) -> None:
        super().__init__(
            t"Another worker has stopped or cannot be reached. The chief's last checkpoint is kept: "
            t"restart all workers with {Parameter('resume', True)}."
        )


class Ring:
    """Worker `rank` sends to `rank + 1` and receives from `rank - 1`, modulo `size`."""

    def __init__(self, rank: int, size: int, inbound: ssl.SSLSocket, outbound: ssl.SSLSocket) -> None:
        self.rank, self.size = rank, size
        self._inbound, self._outbound = inbound, outbound
        self._sender = ThreadPoolExecutor(1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._sender.shutdown()
        self._inbound.close()
        self._outbound.close()

    def all_reduce(self, values: np.ndarray) -> np.ndarray:
        """The sum of every worker's `values`, which must agree in shape and dtype. All workers get the same bits."""
        total = values.copy()
        chunks = np.array_split(total.reshape(-1), self.size)  # views of `total`
        for hop in range(2 * (self.size - 1)):  # reduce-scatter, then all-gather
            sent, received = chunks[(self.rank - hop) % self.size], chunks[(self.rank - hop - 1) % self.size]
            data = np.frombuffer(self.exchange(sent.tobytes(), received.nbytes), total.dtype)
            with np.errstate(all="ignore"):  # float16 training overflows by design
                received[:] = received + data if hop < self.size - 1 else data
        return total

    def exchange(self, data: bytes, byte_count: int) -> bytearray:
        """Send `data` to the next worker while receiving `byte_count` bytes from the previous one."""
        send_future = self._sender.submit(self._outbound.sendall, data)
        received = bytearray(byte_count)
        remaining = memoryview(received)
        try:
            while remaining:
                if not (count := self._inbound.recv_into(remaining)):
                    raise ConnectionResetError
                remaining = remaining[count:]
            send_future.result()
        except BaseException as error:
            with suppress(OSError):  # unblocks the sender. SSLSocket.shutdown would let it continue in plain text
                socket.socket.shutdown(self._outbound, socket.SHUT_RDWR)
            if isinstance(error, OSError):
                raise WorkerLostError from None
            raise
        return received


def derive_key() -> bytes:
    """The pre-shared key for the secret in the environment. scrypt slows down guessing from a recorded handshake."""
    secret = os.environ.get(SECRET_VARIABLE, "").strip()
    if len(secret) < _MIN_SECRET_LENGTH:
        raise UserError(
            f"Training on several workers needs the same secret of at least {_MIN_SECRET_LENGTH} characters in "
            f"{SECRET_VARIABLE} on each; it is {'too short' if secret else 'not set'}.\n"
            'To generate one: python -c "import secrets; print(secrets.token_urlsafe())"'
        )
    return hashlib.scrypt(os.fsencode(secret), salt=b"keras-nmt cluster", n=2**14, r=8, p=1, dklen=32)


def connect_ring(addresses: list[Address], rank: int, key: bytes) -> Ring:
    """Listen on `addresses[rank]` until both neighbors are connected, and then close the listening socket."""
    inbound: Future[ssl.SSLSocket] = Future()
    outbound: Future[ssl.SSLSocket] = Future()
    deadline, rejected_hosts = time.monotonic() + JOIN_TIMEOUT_SECONDS, set[str]()
    next_address = addresses[(rank + 1) % len(addresses)]
    with _create_listener(addresses[rank]) as listener:
        role, bound_address = " (the chief)" * (rank == 0), Address(*listener.getsockname()[:2])
        logger.info(
            f"Worker {rank + 1} of {len(addresses)}{role}: listening on {bound_address} for the others in TF_CONFIG."
        )
        threading.Thread(target=_connect_to_worker, args=(next_address, key, outbound), daemon=True).start()
        try:
            while time.monotonic() < deadline and not (inbound.done() and outbound.done()):
                if outbound.done() and outbound.exception():
                    deadline = min(deadline, time.monotonic() + _LINGER_SECONDS)
                with suppress(TimeoutError, ConnectionError):
                    connection, (host, *_) = listener.accept()
                    # A thread for each, so that a client that never finishes its handshake delays no other.
                    arguments = (connection, host, key, inbound, rejected_hosts)
                    threading.Thread(target=_authenticate_client, args=arguments, daemon=True).start()
        finally:
            inbound.cancel()
            outbound.cancel()
    connections = [future.result() for future in (inbound, outbound) if not (future.cancelled() or future.exception())]
    if len(connections) == 2:
        return Ring(rank, len(addresses), *connections)
    for connection in connections:
        connection.close()
    if not outbound.cancelled() and (error := outbound.exception()):
        raise error
    missing_address = next_address if outbound.cancelled() else addresses[rank - 1]
    raise UserError(
        f"The worker at {missing_address} did not join within {JOIN_TIMEOUT_SECONDS:g} s. "
        f"Check the addresses in TF_CONFIG, and {SECRET_VARIABLE}."
    )


def _create_listener(address: Address) -> socket.socket:
    try:
        family, *_, socket_address = _resolve_address(address)
        listener = socket.create_server(socket_address, family=family)
    except OSError as error:
        raise UserError(
            f"Cannot listen on {address}, this worker's address in TF_CONFIG: {error.strerror}. "
            "It must be an address of this machine, with a free port."
        ) from None
    listener.settimeout(_RETRY_INTERVAL_SECONDS)
    return listener


def _resolve_address(address: Address) -> tuple:
    """The first result of getaddrinfo, IPv4 before IPv6: a host's own IPv6 entry is often only link-local."""
    results = socket.getaddrinfo(*address, type=socket.SOCK_STREAM)
    return min(results, key=lambda result: result[0] != socket.AF_INET)


def _connect_to_worker(address: Address, key: bytes, result: Future[ssl.SSLSocket]) -> None:
    """Retry until the worker at `address` listens, or `result` is cancelled."""
    # The default CERT_REQUIRED with no trusted authority rejects a server that offers a certificate for the key.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.set_psk_client_callback(lambda hint: (_PSK_IDENTITY, key))
    while not result.done():
        try:
            _complete_handshake(socket.create_connection(address, _HANDSHAKE_TIMEOUT_SECONDS), context, result)
        except OSError as error:
            if isinstance(error, ssl.SSLError) and not isinstance(error, ssl.SSLEOFError):
                message = (
                    f"Authentication with {address} failed. Set {SECRET_VARIABLE} to the same value on all workers."
                )
                with suppress(InvalidStateError):
                    result.set_exception(UserError(message))
            time.sleep(_RETRY_INTERVAL_SECONDS)


def _authenticate_client(
    connection: socket.socket, host: str, key: bytes, result: Future[ssl.SSLSocket], rejected_hosts: set[str]
) -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)  # it has no certificate, so only the key can authenticate
    context.num_tickets = 0  # the client never reads, and closing a socket with unread data resets the connection
    context.set_psk_server_callback(lambda identity: key)
    try:
        _complete_handshake(connection, context, result)
    except OSError:
        if host not in rejected_hosts:
            rejected_hosts.add(host)
            logger.warning(
                f"Rejected a connection from {host}, which did not authenticate with this {SECRET_VARIABLE}."
            )


def _complete_handshake(connection: socket.socket, context: ssl.SSLContext, result: Future[ssl.SSLSocket]) -> None:
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    with connection:  # wrap_socket detaches it, so this closes it only after an earlier failure
        connection.settimeout(_HANDSHAKE_TIMEOUT_SECONDS)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _TCP_OPTIONS.items():
            if hasattr(socket, name):  # macOS has no TCP_KEEPIDLE
                connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
        tls_socket = context.wrap_socket(connection, server_side=context.protocol == ssl.PROTOCOL_TLS_SERVER)
    tls_socket.settimeout(None)
    try:
        result.set_result(tls_socket)
    except InvalidStateError:  # a second connection, or one after the timeout
        tls_socket.close()
