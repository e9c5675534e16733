"""The part of Pillow that docx, pptx, openpyxl and reportlab use to place an image."""

from typing import NoReturn


class ImageFont:
    @staticmethod
    def truetype(*_: object) -> NoReturn:
        raise ImportError(
            "measuring text needs Pillow, which is native code and cannot be had in this sandbox"
        )
