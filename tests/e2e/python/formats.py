"""Writes a workbook, a PDF and YAML, and prints what is read back."""

import openpyxl
import png
import pypdf
import yaml
from openpyxl.drawing.image import Image as SheetImage
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase import pdfmetrics, ttfonts
from reportlab.platypus import Image, Paragraph, SimpleDocTemplate, Table

png.from_array([[255, 0, 0, 0, 0, 255]] * 3, "RGB").save("dot.png")

book = openpyxl.Workbook()
book.active.append(["tea", 3])
book.active.append(["jam", "=B1*2"])
book.active.add_image(SheetImage("dot.png"), "D1")
book.save("out.xlsx")
# Without Pillow or its stand-in, openpyxl would drop the image here.
openpyxl.load_workbook("out.xlsx").save("out.xlsx")
sheet = openpyxl.load_workbook("out.xlsx").active
print(list(sheet.values), len(sheet._images))

pdfmetrics.registerFont(ttfonts.TTFont("Vera", "Vera.ttf"))
heading = Paragraph("Grüße", ParagraphStyle("heading", fontName="Vera"))
SimpleDocTemplate("out.pdf").build([heading, Table([["tea", 3]]), Image("dot.png", 60, 90)])
page = pypdf.PdfReader("out.pdf").pages[0]
print(repr(page.extract_text()), len(page["/Resources"]["/XObject"]))

print(yaml.safe_load(yaml.safe_dump({"open": [True, 1.5]})))
