"""Tokens and sign-in behind nginx, which ends TLS on loopback."""

import shutil
import ssl
import subprocess
from contextlib import ExitStack
from types import SimpleNamespace

import grpc
import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.workload import Workload
from rca.ingest.otlp.encoding import encode
from tests.running import free_port, running_service, wait_for
from tests.server.test_receivers import EXPORT
from tests.services import programs

TOKEN = "only-for-this-test"
NGINX = """
daemon off; master_process off; user nobody nogroup; pid {folder}/nginx.pid; events {{}}
http {{
  access_log off; client_body_temp_path {folder}/body; proxy_temp_path {folder}/proxy;
  ssl_certificate {folder}/certificate.pem; ssl_certificate_key {folder}/key.pem; http2 on;
  server {{
    listen 127.0.0.1:{public} ssl;
    location / {{ proxy_pass {url}; }}
    location /opentelemetry {{ grpc_pass 127.0.0.1:{grpc_port}; }}
  }}
  server {{ listen 127.0.0.1:{plain_host} ssl; location / {{ proxy_pass {url}; proxy_set_header Host $host; }} }}
  server {{ listen 127.0.0.1:{whole_host} ssl; location / {{ proxy_pass {url}; proxy_set_header Host $http_host; }} }}
}}
"""


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    """`public_url` names the first of the proxy's three ports, each of which passes on another Host."""
    folder = tmp_path_factory.mktemp("proxy")
    ports = {name: free_port() for name in ("public", "plain_host", "whole_host")}
    urls = {name: f"https://127.0.0.1:{port}" for name, port in ports.items()}
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out certificate.pem -subj /CN=proxy"
    openssl = [programs.nginx().with_name("openssl"), *request.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(openssl, cwd=folder, check=True, capture_output=True)
    env = {"RCA_ADMIN_TOKENS": TOKEN, "RCA_PUBLIC_URL": urls["public"]}
    with ExitStack() as closing:
        service = closing.enter_context(running_service(folder / "data", env=env, grpc=True, token=TOKEN))
        config = folder / "nginx.conf"
        config.write_text(NGINX.format(folder=folder, url=service.url, grpc_port=service.grpc_port, **ports))
        nginx = closing.enter_context(subprocess.Popen([programs.nginx(), "-e", "stderr", "-c", config]))
        closing.callback(nginx.kill)
        certificate = folder / "certificate.pem"
        http = httpx.Client(base_url=urls["public"], verify=ssl.create_default_context(cafile=certificate))
        wait_for(lambda: http.get("/healthz").is_success, "nginx", 30)
        yield SimpleNamespace(urls=urls, service=service, certificate=certificate, http=closing.push(http))


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        # People's browsers keep pages in memory for Back, which Playwright turns off.
        keep_pages = ["--disable-back-forward-cache"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), ignore_default_args=keep_pages)


def test_grpc_carries_its_token_through_tls(proxy):
    spans = Workload(1).spans(1)
    credentials = grpc.ssl_channel_credentials(proxy.certificate.read_bytes())
    with grpc.secure_channel(proxy.urls["public"].removeprefix("https://"), credentials) as channel:
        export = channel.unary_unary(EXPORT).future
        replies = [export(encode(spans), metadata=[("authorization", f"Bearer {token}")]) for token in ("no", TOKEN)]
        assert [reply.code().name for reply in replies] == ["UNAUTHENTICATED", "OK"]
    proxy.service.settle()
    assert proxy.service.http.get(f"/api/v1/traces/{spans[0].trace_id}").json()["calls"]


@pytest.mark.parametrize("way", ["public", "plain_host", "whole_host", "direct"])
def test_a_person_signs_in_and_out_and_back_shows_nothing(proxy, browser, way):
    spans = Workload(2).spans(1)
    proxy.service.send(spans)
    proxy.service.settle()
    url, path = proxy.urls.get(way, proxy.service.url), f"/traces/{spans[0].trace_id}"
    with browser.new_context(ignore_https_errors=True) as context:
        page = context.new_page()
        page.goto(url + path)
        page.get_by_label("Token").fill(TOKEN)
        page.get_by_role("button", name="Sign in").click()
        expect(page.locator("a.span").first).to_be_visible(timeout=30_000)
        assert page.url == url + path
        (cookie,) = [cookie for cookie in context.cookies() if cookie["name"] == "rca_session"]
        assert (cookie["secure"], cookie["httpOnly"]) == (way != "direct", True)
        copied = {"cookie": f"rca_session={cookie['value']}"}
        assert proxy.http.get("/api/v1/calls", headers=copied).status_code == 200

        page.get_by_role("button", name="Sign out").click()
        page.wait_for_url(f"{url}/sign-in")
        page.evaluate("history.back()")
        page.wait_for_url(f"{url}/sign-in?next=*")
        expect(page.locator("h1")).to_have_text("Sign in")
    assert proxy.http.get("/api/v1/calls", headers=copied).status_code == 401
