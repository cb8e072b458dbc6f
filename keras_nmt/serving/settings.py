"""The server's configuration and its validation. It imports no web library, so `--help` can load it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from keras_nmt.decoding.options import DEFAULT_BATCH_SIZE, DEFAULT_BEAM_SIZE, SearchOptions
from keras_nmt.errors import Parameter, UserError

API_KEY_VARIABLE = "KERAS_NMT_API_KEY"


@dataclass(frozen=True, kw_only=True)
class ServerConfig:
    """The address, defaults, limits and access control of a server.

    Args:
        host: The address or host name to listen on.
        port: The TCP port. 0 selects any free port.
        beam: The beam size for requests that set none.
        batch_size: The maximum number of texts in a batch.
        cache: "memory", "off" or a Redis URL.
        max_body: The maximum number of bytes in a request body.
        max_texts: The maximum number of texts in a request.
        max_beam: The largest beam size that a request may set.
        max_queue: The maximum number of requests in progress or queued.
        api_key: The key that clients must send, if any.
        is_public: Whether `host` is other than loopback. `create_server` sets it from the bound address.
        allow_anonymous: Whether a public server may run without `api_key`.
        allowed_hosts: Lowercase host names that a loopback server accepts besides localhost.
        allowed_origins: Lowercase origins whose pages may call the API, or "*".

    Raises:
        UserError: If a value is out of range, or if a public server has neither `api_key` nor `allow_anonymous`.
    """

    host: str = "127.0.0.1"
    port: int = 5000
    beam: int = DEFAULT_BEAM_SIZE
    batch_size: int = DEFAULT_BATCH_SIZE
    cache: str = field(default="memory", repr=False)  # a Redis URL may contain a password

    max_body: int = 2**20
    max_texts: int = 1000
    max_beam: int = 16
    max_queue: int = 256

    api_key: str | None = field(default=None, repr=False)
    is_public: bool = False
    allow_anonymous: bool = False
    allowed_hosts: Sequence[str] = ()
    allowed_origins: Sequence[str] = ()

    def __post_init__(self) -> None:
        self._validate_ranges()
        self._validate_api_key()
        self._validate_origins()

    def _validate_ranges(self) -> None:
        for name in ("max_body", "max_texts", "max_beam", "max_queue"):
            if getattr(self, name) < 1:
                raise UserError(t"{Parameter(name)} must be at least 1; received {getattr(self, name)}.")
        if not 0 <= self.port <= 65535:
            raise UserError(t"{Parameter('port')} must be from 0 to 65535; received {self.port}.")
        SearchOptions(beam=self.max_beam, batch_size=self.batch_size)
        if not 1 <= self.beam <= self.max_beam:
            raise UserError(
                t"{Parameter('beam')} must be from 1 to {Parameter('max_beam')}, which is {self.max_beam}; "
                t"received {self.beam}."
            )

    def _validate_api_key(self) -> None:
        key_sources = t"{Parameter('api_key')} or {API_KEY_VARIABLE}"
        allow_anonymous = Parameter("allow_anonymous", True)
        if self.api_key is not None and not self.api_key.strip():  # an unset shell variable expands to ""
            raise UserError(t"The API key is empty. Set {key_sources} to a value, or omit both.")
        if self.api_key and self.allow_anonymous:
            raise UserError(t"{allow_anonymous} contradicts {key_sources}. Omit one.")
        if self.is_public and not self.api_key and not self.allow_anonymous:
            raise UserError(
                t"Other machines can reach {self.host}, so the server needs a key. Set {key_sources}, "
                t"or pass {allow_anonymous} to disable authentication."
            )

    def _validate_origins(self) -> None:
        for origin in self.allowed_origins:
            if origin != "*" and "://" not in origin:
                raise UserError(
                    t"{Parameter('allowed_origins')} takes an origin, such as https://example.com; received {origin}."
                )
