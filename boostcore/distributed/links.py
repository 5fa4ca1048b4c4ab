"""Messages between the workers of one fit, over Dask's own connections."""

import asyncio
import pickle
from collections.abc import Sequence
from queue import Empty, SimpleQueue
from typing import Any, Self
from weakref import WeakValueDictionary

from distributed import Status, get_worker
from distributed.comm import Comm, connect

from boostcore.peers import LinkedPeers

_OPERATION = "boostcore-link"
_CHECK_SECONDS = 0.1

# By fit, sender and receiver. Whichever end comes first makes the inbox.
_INBOXES: WeakValueDictionary[str, SimpleQueue] = WeakValueDictionary()


class PeerLostError(ConnectionError):
    """Another worker has failed or left, and the client knows which."""


class CalledOffError(Exception):
    """Nobody waits for this task any more."""


def accept_links() -> None:
    """Let this task's worker take links on the address that it already listens on."""
    get_worker().handlers[_OPERATION] = _read_link


async def _read_link(comm: Comm, name: str) -> None:
    inbox = _INBOXES.setdefault(name, SimpleQueue())
    try:
        while True:
            inbox.put(await comm.read())
    except OSError:
        comm.abort()
    finally:
        inbox.put(None)


class Link:
    """Both directions between two workers. The worker's event loop does the reading and writing."""

    def __init__(self, worker: Any, address: str, outward: str, inward: str) -> None:
        self.inbox = _INBOXES.setdefault(inward, SimpleQueue())
        self._loop = worker.loop.asyncio_loop
        self._outbox: asyncio.Queue[bytes | None] = asyncio.Queue()
        writing = self._write(address, worker.connection_args, outward)
        self._writer = asyncio.run_coroutine_threadsafe(writing, self._loop)

    def send(self, message: bytes | None) -> None:
        """None closes the link, after the messages before it."""
        self._loop.call_soon_threadsafe(self._outbox.put_nowait, message)

    async def _write(self, address: str, connection_args: dict[str, Any], name: str) -> None:
        try:
            comm = await connect(address, **connection_args)
            await comm.write({"op": _OPERATION, "name": name, "reply": False})
            while (message := await self._outbox.get()) is not None:
                await comm.write(message)
            await comm.close()
        except OSError:
            self.inbox.put(None)


class WorkerPeers(LinkedPeers):
    """This task among those at `addresses`, or alone. The tasks of one `fit` are linked."""

    def __init__(self, fit: str = "", addresses: Sequence[str] = ()) -> None:
        self._fit, self._addresses, self._worker = fit, addresses, get_worker()
        self._task = self._worker.state.tasks[self._worker.get_current_task()]
        self._links: dict[int, Link] = {}
        if addresses:
            self.rank, self.size = addresses.index(self._worker.address), len(addresses)

    def check(self) -> None:
        if self._task.state == "cancelled" or self._worker.status in (
            Status.closing,
            Status.closed,
        ):
            raise CalledOffError

    def send(self, rank: int, value: Any) -> None:
        self._link(rank).send(pickle.dumps(value, pickle.HIGHEST_PROTOCOL))

    def receive(self, rank: int) -> Any:
        inbox = self._link(rank).inbox
        while True:
            try:
                message = inbox.get(timeout=_CHECK_SECONDS)
            except Empty:
                self.check()
                continue
            if message is None:
                raise PeerLostError(
                    f"The link to the worker at {self._addresses[rank]} has closed."
                )
            return pickle.loads(message)

    def _link(self, rank: int) -> Link:
        if rank not in self._links:
            names = f"{self._fit} {self.rank} {rank}", f"{self._fit} {rank} {self.rank}"
            self._links[rank] = Link(self._worker, self._addresses[rank], *names)
        return self._links[rank]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for link in self._links.values():
            link.send(None)
