"""A real `rca serve` process for tests and benchmarks."""

import os
import signal
import socket
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

PROTOBUF = {"content-type": "application/x-protobuf"}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError, ConnectionError):
            if result := condition():
                return result
        time.sleep(0.03)
    raise TimeoutError(f"Gave up waiting for {what}")


def new_database(server_url):
    """The address of an empty database on this PostgreSQL server."""
    import psycopg

    name = f"t{uuid.uuid4().hex}"
    with psycopg.connect(server_url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{server_url.rpartition('/')[0]}/{name}"


class RunningService:
    def __init__(self, data, arguments=("--no-schedule",), env=None, grpc=False, token=None, python=sys.executable):
        self.data = Path(data)
        self.port, self.grpc_port = free_port(), free_port() if grpc else 0
        self.url = f"http://127.0.0.1:{self.port}"
        headers = {"authorization": f"Bearer {token}"} if token else {}
        self.http = httpx.Client(base_url=self.url, timeout=120, headers=headers)
        self.log = self.data.with_suffix(".log")
        self.arguments, self.env, self.python = list(arguments), env or {}, python

    def start(self, wait=True):
        ports = ["--port", str(self.port), "--grpc-port", str(self.grpc_port)]
        command = [self.python, "-m", "rca", "serve", "--data", str(self.data), *ports, *self.arguments]
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                command, env={**os.environ, **self.env}, stdout=log, stderr=log, start_new_session=True
            )
        if wait:
            wait_for(self.is_ready, "the service to start")

    def is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        return self.http.get("/healthz").status_code == 200

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def send(self, spans):
        from rca.ingest.otlp.encoding import encode

        self.http.post("/v1/traces", content=encode(spans), headers=PROTOBUF).raise_for_status()

    def settle(self, seconds=120):
        def settled():
            status = self.http.get("/api/v1/status").json()
            return status.get("backlog") == 0 and status

        return wait_for(settled, f"an empty backlog (see {self.log})", seconds)


@contextmanager
def running_service(data, **options):
    service = RunningService(data, **options)
    try:
        service.start()
        yield service
    finally:
        service.kill()
        service.http.close()
