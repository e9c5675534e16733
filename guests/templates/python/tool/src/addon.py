from alice_sdk import Addon

addon = Addon()


@addon.tool(read_only=True)
def greet(name: str) -> str:
    """Greets someone.

    Args:
        name: Who to greet.
    """
    return f"Hello, {name}!"
