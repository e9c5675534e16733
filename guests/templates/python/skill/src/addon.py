from alice_sdk import Addon, catalog

addon = Addon(
    capabilities={"tools": ["read_file"]},
    instructions="""
    When someone asks how long a file is, call `count_words` with its path.

    Give the count, and the time that it takes to read at 200 words a minute.
    """,
)


@addon.tool(read_only=True)
def count_words(path: str) -> str:
    """Counts the words in a file.

    Args:
        path: The file, such as notes.txt.
    """
    # Another addon reads the file, under its own grants.
    text = catalog.invoke("read_file", {"path": path})["text"]
    return f"Words in {path}: {len(text.split())}"
