"""Lets only a few pages and queries be worked on at once, so that a crowd of readers does not hold up agents.

Each takes one of the threads that health checks and acknowledgements also need, and a share of the interpreter.
"""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack

from starlette.types import ASGIApp, Message, Receive, Scope, Send

AT_ONCE = 4
_NEVER_QUEUED = ("/healthz", "/metrics", "/static/", "/sign-in", "/api/v1/policy", "/api/v1/status")


class ReadingQueue:
    def __init__(self, app: ASGIApp, on_reading: Callable[[], None]) -> None:
        self._app, self._on_reading, self._places = app, on_reading, asyncio.Semaphore(AT_ONCE)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "GET" or scope["path"].startswith(_NEVER_QUEUED):
            await self._app(scope, receive, send)
            return
        self._on_reading()
        async with AsyncExitStack() as place:
            await place.enter_async_context(self._places)

            async def send_without_place(message: Message) -> None:
                # A download lasts as long as its reader takes, so the place is given up once the reply begins.
                await place.aclose()
                await send(message)

            await self._app(scope, receive, send_without_place)
