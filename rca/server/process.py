"""Runs one service process until it is told to stop."""

import gc
import logging
import os
import signal
import socket
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext

import uvicorn

from rca.model.errors import RcaError
from rca.pipeline.imports import refuse_pandas
from rca.runtime.service import Service
from rca.server.app import create_app
from rca.server.tokens import Tokens
from rca.settings import Settings

_GRACE_SECONDS = 20


def serve(settings: Settings, alongside: Callable[[], AbstractContextManager[object]] = nullcontext) -> None:
    """Serve until stopped. `alongside` is entered once requests can be sent, and left before the service closes."""
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    # It logs each failed request, which the worker reports once.
    logging.getLogger("clickhouse_connect").setLevel(logging.ERROR)
    os.umask(0o077)
    refuse_pandas()
    with ExitStack() as closing:
        listener = closing.enter_context(_listen(settings))
        service = closing.enter_context(Service(settings))
        config = uvicorn.Config(
            create_app(service),
            access_log=False,
            log_config=None,
            lifespan="off",
            ws="none",
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        server = uvicorn.Server(config)
        # Uvicorn raises the signal again when it has stopped; the default action would then skip our own closing.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda *_: setattr(server, "should_exit", True))
        service.start()
        if settings.grpc_port and "receiver" in settings.roles:
            from rca.server.receivers.otlp_grpc import grpc_receiver

            closing.enter_context(grpc_receiver(service, Tokens(settings, service.state)))
        listener.listen(config.backlog)
        # What start-up made lives for ever; walking it in every full collection would pause requests.
        gc.freeze()
        closing.enter_context(alongside())
        server.run([listener])


def _listen(settings: Settings) -> socket.socket:
    """Bind the port. This comes before anything slow, so that a port in use is reported at once."""
    listener = socket.socket(socket.AF_INET6 if ":" in settings.host else socket.AF_INET, proto=socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((settings.host, settings.port))
    except OSError as error:
        listener.close()
        raise RcaError(
            f"Cannot listen on {settings.host}:{settings.port}: {error.strerror}. Give another --port."
        ) from None
    return listener
