"""What a tool may return."""

import base64
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from ._json import encode, plain
from .documents import OutputFile, ToolOutput


@dataclass(frozen=True)
class File:
    """A file that goes to the chat with the reply, or an image for the model."""

    name: str
    media_type: str
    data: bytes


@dataclass(frozen=True)
class Output:
    """A tool's result, when it is more than text or JSON alone. The model reads `text`."""

    text: str
    _: KW_ONLY
    data: object = None
    attachments: Sequence[File] = ()
    #: Shown to the model, and not sent to the chat.
    images: Sequence[File] = ()
    #: Counts as an error, but keeps what the call staged.
    is_error: bool = False


def output_of(result: object) -> ToolOutput:
    if result is None:
        return {"text": "Done."}
    if not isinstance(result, Output):
        data = plain(result)
        return {"text": data} if isinstance(data, str) else {"text": encode(data), "data": data}
    output: ToolOutput = {"text": result.text}
    if result.data is not None:
        output["data"] = plain(result.data)
    if result.attachments:
        output["attachments"] = [_encoded(file) for file in result.attachments]
    if result.images:
        output["images"] = [_encoded(file) for file in result.images]
    if result.is_error:
        output["isError"] = True
    return output


def _encoded(file: File) -> OutputFile:
    return {"name": file.name, "mediaType": file.media_type, "data": base64.b64encode(file.data).decode()}
