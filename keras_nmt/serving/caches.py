"""Translation caches: in process memory, or in Redis to be shared by replicas."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import Any, Protocol

from cachetools import LRUCache
from redis.asyncio import BlockingConnectionPool, Redis
from redis.exceptions import RedisError

from keras_nmt.errors import Parameter, UserError

logger = logging.getLogger(__name__)

MEMORY_CACHE_BYTES = 64 * 2**20
_ENTRY_OVERHEAD_BYTES = 400  # the key and the LRU bookkeeping

REDIS_TTL_SECONDS = 7 * 24 * 3600
REDIS_TIMEOUT_SECONDS = 0.25
REDIS_COOLDOWN_SECONDS = 5.0


class TranslationCache(Protocol):
    """An asynchronous key-value store. `get_many` returns None for each missing key."""

    async def get_many(self, keys: list[str]) -> list[bytes | None]: ...

    async def set_many(self, entries: dict[str, bytes]) -> None: ...

    async def close(self) -> None: ...


class MemoryCache:
    """An LRU cache in this process.

    Args:
        max_bytes: The capacity, including an estimate of each entry's overhead.
    """

    def __init__(self, max_bytes: int = MEMORY_CACHE_BYTES) -> None:
        self._entries: LRUCache[str, bytes] = LRUCache(
            max_bytes, getsizeof=lambda value: len(value) + _ENTRY_OVERHEAD_BYTES
        )

    async def get_many(self, keys: list[str]) -> list[bytes | None]:
        return [self._entries.get(key) for key in keys]

    async def set_many(self, entries: dict[str, bytes]) -> None:
        max_value_bytes = self._entries.maxsize / 8  # one document must not evict all other entries
        self._entries.update({key: value for key, value in entries.items() if len(value) < max_value_bytes})

    async def close(self) -> None:
        self._entries.clear()


class RedisCache:
    """A Redis cache with a circuit breaker: after an error or a timeout, every key is a miss during a cooldown.

    Args:
        url: A redis://, rediss:// or unix:// URL.
        on_error: Called after each error or timeout.

    Raises:
        UserError: If `url` is invalid.
    """

    def __init__(self, url: str, on_error: Callable[[], None]) -> None:
        try:
            pool = BlockingConnectionPool.from_url(url, socket_timeout=REDIS_TIMEOUT_SECONDS)
            pool.make_connection()  # does not connect, but rejects an unknown option in the URL
        except ValueError, TypeError:
            raise UserError(
                t"{Parameter('cache')} takes memory, off, or a URL such as redis://localhost:6379/0."
            ) from None
        self.on_error = on_error
        self._redis = Redis.from_pool(pool)
        self._last_failure_time: float | None = None

    async def get_many(self, keys: list[str]) -> list[bytes | None]:
        return await self._try_command(lambda: self._redis.mget(keys)) or [None] * len(keys)

    async def set_many(self, entries: dict[str, bytes]) -> None:
        pipeline = self._redis.pipeline(transaction=False)
        for key, value in entries.items():
            pipeline.set(key, value, ex=REDIS_TTL_SECONDS)
        await self._try_command(pipeline.execute)

    async def close(self) -> None:
        await self._try_command(self._redis.aclose)

    async def _try_command(self, send_command: Callable[[], Awaitable[Any]]) -> Any:
        if self._is_in_cooldown():
            return None
        try:
            async with asyncio.timeout(REDIS_TIMEOUT_SECONDS):
                return await send_command()
        except (RedisError, OSError) as error:  # a TimeoutError is an OSError
            if not self._is_in_cooldown():  # str(error) may quote a translation, so it is not logged
                logger.warning(
                    "Redis failed (%s). Translating without it for %g s.", type(error).__name__, REDIS_COOLDOWN_SECONDS
                )
            self._last_failure_time = time.monotonic()
            self.on_error()
            return None

    def _is_in_cooldown(self) -> bool:
        return (
            self._last_failure_time is not None and time.monotonic() < self._last_failure_time + REDIS_COOLDOWN_SECONDS
        )


def create_cache(location: str, on_error: Callable[[], None]) -> TranslationCache | None:
    """Create the cache for `location`: "memory", a Redis URL, or "off", which returns None."""
    if location == "off":
        return None
    return MemoryCache() if location == "memory" else RedisCache(location, on_error)
