"""Real Gitea, Mailpit, Prometheus, Alertmanager and PostgreSQL on loopback, installed on first use."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.running import free_port, wait_for

# Outside the checkout, which the ordinary user below may not be allowed to enter.
SERVICES = Path(f"/var/tmp/toolrca-services-{os.geteuid()}")
# Gitea and PostgreSQL are made to run as an ordinary user.
ORDINARY_USER = {"user": "nobody", "group": "nogroup", "extra_groups": []} if os.geteuid() == 0 else {}

GITEA_SETTINGS = """
RUN_MODE = prod
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
"""


def conda_programs(name, program, *packages):
    programs = SERVICES / name / "bin"
    if not (programs / program).exists():
        create = ["micromamba", "create", "-qy", "-p", programs.parent, "-c", "conda-forge", *packages]
        subprocess.run(create, check=True, umask=0o022)
    return programs


def prometheus_programs():
    """Debian's packages have systemd start their servers on every address, unless the units are masked first."""
    missing = [name for name in ("prometheus", "prometheus-alertmanager") if not shutil.which(name)]
    if missing:
        sudo = [] if os.geteuid() == 0 else ["sudo"]
        for name in missing:
            subprocess.run([*sudo, "ln", "-sf", "/dev/null", f"/etc/systemd/system/{name}.service"], check=True)
        subprocess.run([*sudo, "apt-get", "update", "-qq"], check=True)
        subprocess.run([*sudo, "apt-get", "install", "-qqy", "--no-install-recommends", *missing], check=True)


def kfp_python():
    """kfp pins libraries that the service also uses, so it has its own environment."""
    python = SERVICES / "kfp" / "bin" / "python"
    if not python.with_name("kfp").exists():
        subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "kfp"], check=True)
    return python


@contextmanager
def _home(programs):
    with tempfile.TemporaryDirectory() as folder:
        if ORDINARY_USER:
            shutil.chown(folder, "nobody", "nogroup")
        env = {"HOME": folder, "USER": "nobody" if ORDINARY_USER else os.environ.get("USER", "")}
        yield Path(folder), {"cwd": folder, "env": env | {"PATH": f"{programs}:{os.defpath}"}, **ORDINARY_USER}


@contextmanager
def _running(command, options, stop=signal.SIGKILL):
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, **options)
    try:
        yield
    finally:
        process.send_signal(stop)
        process.wait(60)


@contextmanager
def running_gitea():
    """Gives the address, and a token for each of the users `bot` and `octocat`."""
    programs, port = conda_programs("delivery", "gitea", "gitea", "mailpit"), free_port()
    with _home(programs) as (home, options):
        (home / "app.ini").write_text(GITEA_SETTINGS.format(port=port))
        (home / "app.ini").chmod(0o666)
        gitea = [programs / "gitea", "--work-path", home, "--config", home / "app.ini"]

        def run(arguments):
            return subprocess.run([*gitea, *arguments.split()], check=True, stdout=subprocess.PIPE, **options).stdout

        run("migrate")
        tokens = {}
        for user in ("bot", "octocat"):
            account = f"--username {user} --email {user}@example.test --password test-only-1"
            run(f"admin user create {account} --must-change-password=false")
            tokens[user] = run(f"admin user generate-access-token -u {user} --scopes all --raw").split()[-1].decode()
        url = f"http://127.0.0.1:{port}"
        with _running([*gitea, "web"], options):
            wait_for(lambda: httpx.get(f"{url}/api/v1/version").is_success, "Gitea")
            yield url, tokens


@contextmanager
def running_mailpit():
    """Gives the SMTP port and the address of the API that lists what arrived."""
    programs, smtp, web = conda_programs("delivery", "mailpit", "gitea", "mailpit"), free_port(), free_port()
    listeners = ["--listen", f"127.0.0.1:{web}", "--smtp", f"127.0.0.1:{smtp}"]
    with _home(programs) as (home, options):
        quiet = ["--disable-version-check", "--smtp-disable-rdns", "--database", home / "mail.db"]
        with _running([programs / "mailpit", *listeners, *quiet], options):
            api = f"http://127.0.0.1:{web}/api/v1"
            wait_for(lambda: httpx.get(f"{api}/messages").is_success, "Mailpit")
            yield smtp, api


@contextmanager
def running_alertmanager(receiver_url, port):
    """Gives its address. It tells the receiver at once of each alert that fires or ends."""
    prometheus_programs()
    program = Path(shutil.which("prometheus-alertmanager"))
    route = {"receiver": "test", "group_by": ["finding"], "group_wait": "0s", "group_interval": "1s"}
    settings = {"route": route, "receivers": [{"name": "test", "webhook_configs": [{"url": receiver_url}]}]}
    with _home(program.parent) as (home, options):
        (home / "settings.yml").write_text(json.dumps(settings))
        (home / "settings.yml").chmod(0o644)
        files = [f"--config.file={home / 'settings.yml'}", f"--storage.path={home}"]
        with _running(
            [program, *files, f"--web.listen-address=127.0.0.1:{port}", "--cluster.listen-address="], options
        ):
            url = f"http://127.0.0.1:{port}"
            wait_for(lambda: httpx.get(f"{url}/-/ready").is_success, "Alertmanager", 30)
            yield url


@contextmanager
def running_prometheus(scraped_port, rules, port):
    """Gives its address. It scrapes and evaluates the rules every two seconds."""
    prometheus_programs()
    program = Path(shutil.which("prometheus"))
    settings = {
        "global": {"scrape_interval": "2s", "evaluation_interval": "2s"},
        "rule_files": [rules.name],
        "scrape_configs": [{"job_name": "toolrca", "static_configs": [{"targets": [f"127.0.0.1:{scraped_port}"]}]}],
    }
    with _home(program.parent) as (home, options):
        for name, text in (("settings.yml", json.dumps(settings)), (rules.name, rules.read_text())):
            (home / name).write_text(text)
            (home / name).chmod(0o644)
        files = [f"--config.file={home / 'settings.yml'}", f"--storage.tsdb.path={home / 'data'}"]
        with _running([program, *files, f"--web.listen-address=127.0.0.1:{port}", "--log.level=warn"], options):
            url = f"http://127.0.0.1:{port}"
            wait_for(lambda: httpx.get(f"{url}/-/ready").is_success, "Prometheus", 30)
            yield url


@contextmanager
def running_postgresql():
    programs, port = conda_programs("postgresql", "postgres", "postgresql"), free_port()
    with _home(programs) as (home, options):
        create = [programs / "initdb", "-D", home / "data", "-U", "rca", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(create, check=True, stdout=subprocess.DEVNULL, **options)
        serve = [programs / "postgres", "-D", home / "data", "-h", "127.0.0.1", "-p", str(port), "-k", home, "-F"]
        with _running(serve, options, signal.SIGINT):
            ready = [programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port), "-U", "rca", "-d", "postgres"]
            wait_for(lambda: subprocess.run(ready).returncode == 0, "PostgreSQL")
            yield f"postgresql://rca@127.0.0.1:{port}/postgres"
