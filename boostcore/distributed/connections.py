"""Moving bytes over one of Dask's connections, from a thread that is not its event loop's."""

import asyncio
import selectors
import socket
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, wait
from contextlib import suppress
from ssl import SSLWantReadError, SSLWantWriteError
from typing import Any

from boostcore.distributed import internals

_CHECK_SECONDS = 0.1
# Windows has only `select`, which elsewhere fails once a process has over 1,024 open files.
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)

# Is called while waiting, and raises to end the wait.
Check = Callable[[], None]


def result_of(future: Future, check: Check) -> Any:
    while not wait([future], _CHECK_SECONDS).done:
        check()
    return future.result()


def run_on(loop: asyncio.AbstractEventLoop, coroutine: Coroutine, check: Check) -> Any:
    future = asyncio.run_coroutine_threadsafe(coroutine, loop)
    try:
        return result_of(future, check)
    finally:
        future.cancel()


class Connection:
    """A connection of any kind, served by the event loop on which it is made."""

    def __init__(self, comm: Any) -> None:
        self._comm, self._loop, self.closed = comm, asyncio.get_running_loop(), asyncio.Event()

    def transfer(self, message: memoryview, room: memoryview, check: Check) -> None:
        """Send `message` while filling `room`. Raise OSError if the other end has gone."""

        async def swap() -> None:
            if message:
                await self._comm.write(bytes(message))
            if room:
                room[:] = await self._comm.read()

        run_on(self._loop, swap(), check)

    def close(self) -> None:
        async def close() -> None:
            await self._comm.close()
            self.closed.set()

        asyncio.run_coroutine_threadsafe(close(), self._loop)


class SocketConnection(Connection):
    """A TCP or TLS connection's own socket, which is several times as quick as the event loop."""

    def __init__(self, comm: Any, raw: socket.socket) -> None:
        super().__init__(comm)
        self._socket = raw

    def transfer(self, message: memoryview, room: memoryview, check: Check) -> None:
        while True:
            with suppress(BlockingIOError, SSLWantReadError, SSLWantWriteError):
                while message:
                    message = message[self._socket.send(message) :]
            with suppress(BlockingIOError, SSLWantReadError, SSLWantWriteError):
                while room:
                    if not (n_bytes := self._socket.recv_into(room)):
                        raise ConnectionResetError
                    room = room[n_bytes:]
            if not (message or room):
                return
            events = selectors.EVENT_WRITE * bool(message) | selectors.EVENT_READ * bool(room)
            with _Selector() as selector:
                selector.register(self._socket, events)
                if not selector.select(_CHECK_SECONDS):
                    check()


def connection_over(comm: Any) -> Connection:
    raw = internals.take_socket(comm)
    return Connection(comm) if raw is None else SocketConnection(comm, raw)
