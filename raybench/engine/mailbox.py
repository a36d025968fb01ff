"""Messages between the engine and Ray Train's workers. It has its own module so that its process imports little."""

import asyncio
from collections import defaultdict
from typing import Any


class Mailbox:
    """A Ray actor that holds a queue for each address."""

    def __init__(self) -> None:
        self._queues: defaultdict[str, asyncio.Queue[Any]] = defaultdict(asyncio.Queue)

    async def put(self, address: str, message: Any) -> None:
        self._queues[address].put_nowait(message)

    async def get(self, address: str) -> Any:
        return await self._queues[address].get()
