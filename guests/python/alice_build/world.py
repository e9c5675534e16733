"""What the component imports and exports."""

import re
from pathlib import Path

_WASI = "0.2.12"

#: For each export, a sign in the source that the addon has it.
_SIGNS = {
    "health": r"\.connector\(",
    "incoming-handler": r"@\w+\.route\(",
    "instructions": r"\binstructions=",
    "receiver": r"@\w+\.run\b",
    "sender": r"\.connector\(",
    "streamer": r"@\w+\.send_stream\b",
    "tools": r"\.tool\b",
}


def guess_exports(sources: Path) -> list[str]:
    """The world is needed before the addon can run to tell it. A wrong guess only costs a second build."""
    text = "\n".join(file.read_text(encoding="utf-8", errors="replace") for file in sources.rglob("[!.]*.py"))
    return sorted(export for export, sign in _SIGNS.items() if re.search(sign, text))


def wit_of(exports: list[str]) -> str:
    imports = ["config", "store", "websocket"]
    imports += ["memory", "schedule", "notify", "skills", "catalog"] if "tools" in exports else []
    imports += ["programs", "metadata", "repository"] if "tools" in exports else []
    imports += ["runtime"] if "sender" in exports else []
    items = [f"import {_qualified(name)}" for name in (*imports, "outgoing-handler")]
    items += [f"export {_qualified(name)}" for name in ("manifest", *exports)]
    return "package local:addon;\n\nworld addon {\n" + "".join(f"    {item};\n" for item in items) + "}\n"


def _qualified(name: str) -> str:
    return f"wasi:http/{name}@{_WASI}" if name.endswith("-handler") else f"alice:addon/{name}@1.1.0"
