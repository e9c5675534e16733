from pathlib import Path

from alice_sdk import Addon, Output, http, metadata, programs, repository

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


@addon.tool
def probe_run(name: str, words: list[str], input: str) -> Output:
    """Runs a program in `pot`, and fails as it does."""
    ran = programs.run(name, words, input=input, env={"TEA": "green"}, cwd="pot")
    said = f"{ran.stdout.decode()}|{ran.stderr.decode()}|{ran.status}"
    return Output(said, is_error=ran.status != 0)


@addon.tool(read_only=True)
def probe_pipe() -> list[object]:
    """Breaks the pipe of `yes`."""
    with programs.spawn("yes", ["tea"]) as process:
        programs.wait([process])
        process.close_output()
        while not isinstance(event := process.next(), programs.Exited):
            pass
    return ["yes" in programs.names(), event.status]


@addon.tool
def probe_mode(path: Path, mode: int) -> list[object]:
    """Changes a file's mode."""
    before = metadata.mode(path)
    metadata.set_mode(path, mode)
    return [before, metadata.mode(path), metadata.hidden_names("pot")]


@addon.tool(read_only=True)
def probe_git(path: str) -> dict[str, object]:
    """Reads a file of the repository in `pot`."""
    with repository.open("pot") as git:
        head = {one.name: one.target for one in git.references()}["refs/heads/main"]
        checkout = git.last_checkout()
        return {
            "root": git.summary().root,
            "ids": git.find_ids(head[:8]),
            "commit": git.read_object(head).data.decode(),
            "checkout": checkout and checkout.name,
            "tree": [(one.name, one.is_hidden) for one in git.list_tree(head)],
            "index": [(one.path, one.hidden is not None) for one in git.list_index()],
            "committed": git.read_file(head, path).decode(),
            "indexed": git.read_indexed(path).decode(),
            "isFolder": git.is_folder(".env"),
        }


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
