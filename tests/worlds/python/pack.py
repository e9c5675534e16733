"""The `pack` world: every export at once."""

from skill import Instructions, Tools
from streaming_connector import Health, Manifest, Receiver, Sender, Streamer

__all__ = [
    "Health",
    "Instructions",
    "Manifest",
    "Receiver",
    "Sender",
    "Streamer",
    "Tools",
]
