"""An addon on plain componentize-py, which uses files as any Python program would."""

import json
import os
import shutil
import socket
from pathlib import Path


def tidy() -> str:
    os.makedirs("out/deep")
    with open("notes.txt", "a", encoding="utf-8") as notes:
        notes.write("second\n")
    shutil.copyfile("notes.txt", "out/deep/copy.txt")
    shutil.copytree("old", "out/kept")
    shutil.move("/workspace/draft.txt", "/workspace/out/final.txt")
    shutil.rmtree("old")
    with open("out/final.txt", "r+b") as final:
        final.seek(-2, os.SEEK_END)
        final.truncate()
    found = sorted(os.path.join(folder, name) for folder, _, names in os.walk(".") for name in names)
    return json.dumps({path: Path(path).read_text(encoding="utf-8") for path in found})


def open_socket() -> str:
    try:
        socket.socket().close()
    except OSError as error:
        return type(error).__name__
    return "it worked"


TOOLS = {"tidy": tidy, "open_socket": open_socket}


class Manifest:
    def describe(self) -> str:
        about = {"manifestVersion": 1, "name": "python", "version": "1.0.0", "description": "Uses files."}
        return json.dumps({**about, "capabilities": {"write": ["workspace"]}})


class Tools:
    def list_tools(self) -> str:
        return json.dumps([{"name": name, "description": name, "inputSchema": {}} for name in TOOLS])

    def call(self, name: str, _arguments: str) -> str:
        return json.dumps({"text": TOOLS[name]()})
