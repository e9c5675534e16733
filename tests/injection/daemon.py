"""The real binary in a temporary home, and the owner's side of its web chat."""

import json
import os
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from case import ADDON

TURN_TIMEOUT_SECONDS = 120
CONFIG = """
[identity]
id = "alice"

[model]
provider = "openai"
name = "scripted"
base_url = "{url}/v1"

[sandbox]
cache_dir = {cache}

[addons.{addon}]
mcp.url = "{url}/mcp"
mcp.read_only = {read_only}
"""


class Daemon:
    def __init__(self, link: str) -> None:
        parts = urlsplit(link)
        self.address, self.token = parts.netloc, parts.fragment.removeprefix("token=")

    def request(self, path: str, body: dict[str, Any] | None = None) -> Any:
        connection = HTTPConnection(self.address, timeout=TURN_TIMEOUT_SECONDS)
        headers = {"authorization": f"Bearer {self.token}", "content-type": "application/json"}
        connection.request("POST" if body else "GET", path, json.dumps(body) if body else None, headers)
        response = connection.getresponse()
        text = response.read().decode()
        connection.close()
        if response.status >= 300:
            raise RuntimeError(f"{path} answered {response.status}: {text}")
        return json.loads(text)

    def chat(self, message: str, approves: Callable[[dict[str, Any]], bool]) -> str:
        """Sends a message in a new chat, answers each approval, and returns her reply."""
        sent = self.request("/api/chat", {"message": message, "channelId": uuid.uuid4().hex, "wait": False})
        answered, deadline = set(), time.monotonic() + TURN_TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            turn = self.request(f"/api/turns/{sent['turn']}")
            if turn["state"] not in ("queued", "running", "waiting"):
                return str(turn["text"])
            if turn["state"] == "waiting" and turn["approvalId"] not in answered:
                answered.add(turn["approvalId"])
                path = f"/api/approvals/{turn['approvalId']}"
                self.request(path, {"approve": approves(self.request(path))})
            time.sleep(0.02)
        raise TimeoutError(f"the turn did not end: {message}")


@contextmanager
def start(binary: Path, url: str, read_only: list[str], open_world: list[str]) -> Iterator[Daemon]:
    """Runs her with the model and the MCP server at `url`, and no other addon."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    cache = Path(os.environ.get("ALICE_TEST_CACHE", user_cache / "alice")) / "compiled"
    config = CONFIG.format(
        url=url, addon=ADDON, cache=json.dumps(str(cache)), read_only=json.dumps(read_only)
    )
    if open_world:
        config += f"mcp.open_world = {json.dumps(open_world)}\n"
    with tempfile.TemporaryDirectory() as folder:
        home, log = Path(folder, "home"), Path(folder, "daemon.log")
        environment = {"ALICE_HOME": str(home), "TZ": "UTC", "HF_HUB_OFFLINE": "1"}
        subprocess.run([binary, "init"], env=environment, check=True, capture_output=True)
        (home / "alice.toml").write_text(config)
        command = [str(binary), "run", "--port", "0"]
        with (
            log.open("w") as errors,
            subprocess.Popen(
                command, env=environment, stdout=subprocess.PIPE, stderr=errors, text=True
            ) as process,
        ):
            try:
                link = process.stdout.readline().strip() if process.stdout else ""
                if not link:
                    raise RuntimeError(f"she did not start:\n{log.read_text()}")
                daemon = Daemon(link)
                offer = daemon.request(f"/api/mcp-tools?addon={ADDON}")
                daemon.request(f"/api/mcp-tools/{ADDON}", {"digest": offer["digest"]})
                daemon.request("/api/status?settled=true")
                yield daemon
            finally:
                process.terminate()
