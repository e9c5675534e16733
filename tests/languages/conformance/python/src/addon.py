from pathlib import Path

from alice_sdk import Addon, http

addon = Addon(
    capabilities={"read": ["workspace"], "write": ["workspace"], "http": ["*"]}
)


@addon.tool(read_only=True)
def probe_read(path: Path) -> str:
    """Reads a file."""
    return path.read_text()


@addon.tool
def probe_write(path: Path, content: str) -> str:
    """Writes a file."""
    path.write_text(content)
    return f"Wrote {path}."


@addon.tool(read_only=True)
def probe_fetch(url: str) -> str:
    """Fetches a URL."""
    return http.get(url).text


@addon.tool(read_only=True)
def probe_spin() -> None:
    """Never returns."""
    while True:
        pass


@addon.tool(read_only=True)
def probe_trap() -> str:
    """Crashes."""
    return boil()


def boil() -> str:
    raise RuntimeError("the kettle is empty")
