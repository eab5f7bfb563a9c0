import asyncio
import threading
from types import SimpleNamespace

import httpx
from fastapi.responses import StreamingResponse

from rca.server.app import create_app
from rca.server.reading_queue import AT_ONCE
from rca.settings import Settings


def served(state):
    app = create_app(SimpleNamespace(worker=SimpleNamespace(hurry=lambda: None), settings=Settings(), state=state))
    return app, httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost")


def test_sixty_waiting_pages_leave_threads_for_health_and_for_agents(state):
    app, client = served(state)
    finish = threading.Event()
    app.add_api_route("/page", lambda: finish.wait(20))
    app.add_api_route("/healthz/probe", lambda: "answered")
    app.add_api_route("/write", lambda: "answered", methods=["POST"])

    async def crowd():
        pages = asyncio.gather(*(client.get("/page") for _ in range(60)))
        await asyncio.sleep(0.2)
        try:
            others = await asyncio.wait_for(asyncio.gather(client.get("/healthz/probe"), client.post("/write")), 10)
        finally:
            finish.set()
        return [reply.json() for reply in (*others, *await pages)]

    assert asyncio.run(crowd()) == ["answered"] * 2 + [True] * 60


def test_slow_downloads_and_refused_requests_keep_no_place(state):
    app, client = served(state)

    async def crowd():
        all_began = asyncio.Barrier(2 * AT_ONCE)

        async def lines():
            await all_began.wait()
            yield b"line"

        app.add_api_route("/download", lambda: StreamingResponse(lines()))
        paths = ["/api/v1/nothing", "/download"] * 2 * AT_ONCE
        return await asyncio.wait_for(asyncio.gather(*map(client.get, paths)), 20)

    assert [reply.status_code for reply in asyncio.run(crowd())] == [404, 200] * 2 * AT_ONCE
