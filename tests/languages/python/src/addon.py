"""A pack that uses all of the SDK, for tests/e2e/languages/python.rs."""

import importlib
import importlib.metadata
import importlib.resources
import logging
import os
import random
import shutil
import time
import uuid
from datetime import datetime
from pathlib import Path
from socket import socket as raw_socket

import yaml
from alice_sdk import (
    Addon,
    Failure,
    File,
    Output,
    catalog,
    config,
    http,
    memory,
    notify,
    runtime,
    schedule,
    skills,
    store,
    websocket,
)

logging.basicConfig(level=logging.INFO)
print("The top level may print.")

addon = Addon(
    capabilities={
        "read": ["workspace"],
        "write": ["workspace"],
        "http": ["{server}"],
        "websocket": ["{server}"],
        "tools": ["read_file"],
        "store": True,
        "memory": True,
        "sessions": True,
        "schedule": True,
        "notify": True,
        "skills": True,
    }
)
server = addon.setting("server", "The test's server.")
cups = addon.setting("cups", "How many.", default=2)
addon.secret("key", "A key.", places=[{"host": "{server}", "header": "X-Api-Key"}])

# Spelled so that the build's first guess at the exports is wrong.
connector = addon.connector(push=True, capabilities={"http": ["{server}"]})
receiver, streamer = connector.run, connector.send_stream


@addon.tool(read_only=True)
def fresh():
    """Gives what a snapshot could have frozen."""
    return {
        "random": [random.random(), str(uuid.uuid4()), os.urandom(8).hex()],
        "time": time.time(),
        "environment": dict(os.environ),
    }


@addon.tool(read_only=True)
def late(when: datetime):
    """Uses modules, codecs and data files that the top level did not."""
    zone = importlib.import_module("zoneinfo").ZoneInfo("Asia/Tokyo")
    return [
        when.astimezone(zone).strftime("%H:%M"),
        time.strptime("1 May", "%d %B").tm_mon,
        "茶".encode("shift_jis").hex(),
        str(importlib.import_module("fractions").Fraction(2, 6)),
        importlib.resources.files("data").joinpath("teas.txt").read_text(),
        importlib.metadata.version("tzdata"),
        yaml.safe_load("cups: [1, 2]"),
    ]


@addon.tool(read_only=True)
def load(module: str):
    """Imports a module and calls its `pour`."""
    logging.getLogger(__name__).info("pouring")
    return importlib.import_module(module).pour()


@addon.tool
def send_request(method: str, path: str, size: int = 0, timeout: float | None = None):
    """Sends a request to the server."""
    url = server.get() + path
    response = http.request(method, url, data=b"x" * size, timeout=timeout)
    return response.raise_for_status().text


@addon.tool(read_only=True)
def abandon(path: str):
    """Leaves more responses unread than may be open at once."""
    for _ in range(20):
        line = next(http.get(server.get() + path, stream=True).iter_lines())
    return line


@addon.tool(read_only=True)
def use_urllib():
    """Tries a client that needs sockets."""
    from urllib.request import urlopen

    return urlopen(server.get()).read().decode()


@addon.tool(read_only=True)
def open_socket():
    """Tries a socket itself."""
    try:
        raw_socket().close()
    except OSError as error:
        return type(error).__name__
    return "It opened."


@addon.tool
def tidy():
    """Uses files as any Python program would."""
    os.makedirs("pot/out/deep")
    with open("pot/notes.txt", "a", encoding="utf-8") as notes:
        notes.write("second\n")
    shutil.copyfile("pot/notes.txt", "pot/out/deep/copy.txt")
    shutil.copytree("pot/old", "pot/out/kept")
    shutil.move("/workspace/pot/draft.txt", "/workspace/pot/out/final.txt")
    shutil.rmtree("pot/old")
    with open("pot/out/final.txt", "r+b") as final:
        final.seek(-2, os.SEEK_END)
        final.truncate()
    found = [Path(at, name) for at, _, names in os.walk("pot") for name in names]
    return {str(path): path.read_text(encoding="utf-8") for path in found}


@addon.tool
def echo():
    """Talks on a WebSocket."""
    with websocket.connect(server.get().replace("http", "ws", 1) + "/echo") as socket:
        heard = [socket.receive(0.01)]
        for frame in ("thé", b"\x00\xff", "bye"):
            socket.send(frame)
            heard.append(socket.receive(20))
    return repr(heard)


@addon.tool
def services():
    """Calls each of the agent's services."""
    store.set_json("a/1", {"cups": cups.get()})
    store.set("a/2", b"gone")
    store.delete("a/2")
    swaps = [store.compare_and_swap("b", None, "1") for _ in range(2)]
    memory.save("The owner likes oolong.")
    job = schedule.add({"prompt": "Boil water.", "every": "30m"})
    notify.post({"text": "The tea is ready."})
    try:
        skills.read("no-such-skill")
    except Failure as failure:
        missing = failure.code
    return {
        "store": [store.keys(), store.get_json("a/1"), store.get("c"), swaps],
        "found": [memory.search("zebra", -1), memory.search_sessions("zebra")],
        "job": job["prompt"],
        "skill": missing,
        "tools": [tool["name"] for tool in catalog.available()],
        "secrets": config.context()["secrets"],
    }


@addon.tool(read_only=True)
def attach():
    """Returns a file, and text that UTF-8 cannot hold."""
    return Output("half \ud83e", attachments=[File("a.bin", "text/plain", b"tea")])


@connector.route("/my-addon", methods=["POST"])
def follow(request):
    """Streams the turn's last text."""
    chat = request.query["chat"]
    message = {"chat": chat, "text": request.text, "private": True, "subscribed": True}
    dispatched = runtime.dispatch(message)

    def parts():
        yield f"{request.caller}\n"
        with runtime.subscribe(chat, dispatched["cursor"]) as events:
            done = next(event for event in events if event.get("state") == "done")
        yield done["text"]

    return http.Response(200, parts())


@receiver
def run():
    runtime.alive(60)
    runtime.dispatch({"chat": "hall", "id": "1", "text": "heard", "private": True})


@connector.send
def send(delivery):
    http.post(server.get() + "/sent", data=delivery["text"])


@streamer
def send_stream(target, reply):
    for event in reply:
        if event["type"] == "deliver":
            text = f"{target['chat']}: {event['delivery']['text']}"
            http.post(server.get() + "/streamed", data=text)
