"""Reads the header of an image, with python-docx, and the pixels of a PNG, with PyPNG."""

import io
from pathlib import Path
from typing import Any, NoReturn

_FORMATS = {
    "image/png": "PNG",
    "image/jpeg": "JPEG",
    "image/gif": "GIF",
    "image/bmp": "BMP",
    "image/tiff": "TIFF",
}


class Image:
    def __init__(self, mode: str, size: tuple[int, int], pixels: bytes | None = None) -> None:
        self.mode, self.size, self._pixels = mode, size, pixels
        self.format: str | None = None
        self.info: dict[str, object] = {}
        self.fp = io.BytesIO()

    def _refuse(self) -> NoReturn:
        raise ImportError(
            f"converting a {self.format} image needs Pillow, which cannot be had here. Use PNG or JPEG"
        )

    def tobytes(self) -> bytes:
        if self._pixels is None:
            if self.format != "PNG":
                self._refuse()
            import png

            self._pixels = b"".join(map(bytes, png.Reader(bytes=self.fp.getvalue()).asRGBA8()[2]))
        return self._pixels

    def split(self) -> list["Image"]:
        bands = len(self.mode)
        return [Image("L", self.size, self.tobytes()[band::bands]) for band in range(bands)]

    def convert(self, mode: str) -> "Image":
        if (self.mode, mode) != ("RGBA", "RGB"):
            self._refuse()
        pixels = bytearray(self.tobytes())
        del pixels[3::4]
        return Image(mode, self.size, bytes(pixels))

    def save(self, *_: object, **__: object) -> NoReturn:
        self._refuse()

    def close(self) -> None:
        pass


def open(source: Any) -> Image:
    from docx.image.exceptions import UnrecognizedImageError
    from docx.image.image import Image as Header

    if hasattr(source, "read"):
        source.seek(0)
    content = source.read() if hasattr(source, "read") else Path(source).read_bytes()
    try:
        header = Header.from_blob(content)
    except UnrecognizedImageError:
        raise OSError("cannot identify image file") from None
    kind = _FORMATS[header.content_type]
    image = Image("RGBA" if kind == "PNG" else "RGB", (header.px_width, header.px_height))
    image.format, image.fp, image.info = (
        kind,
        io.BytesIO(content),
        {"dpi": (header.horz_dpi, header.vert_dpi)},
    )
    return image
