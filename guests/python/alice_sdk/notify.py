"""Messages to the owner, staged until they are approved. Grant: `notify`."""

from ._host import attempt, interface
from ._json import encode
from .documents import Notification


def post(notification: Notification) -> None:
    attempt(interface("notify").post, encode(notification))
