"""Writes a Word file and a deck, reads them back, and prints what it read and a digest of each XML part.

office.txt is what this prints on native Python, with the same python-docx and python-pptx on the real lxml and Pillow.
"""

import copy
import hashlib
import zipfile
from datetime import datetime

import docx
import png
import pptx
from docx.oxml import OxmlElement, parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.shared import Inches, Pt, RGBColor
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

png.from_array([[255, 0, 0, 0, 0, 255]] * 3, "RGB").save("dot.png")

report = docx.Document()
report.core_properties.title = "Tea & <jam>"
report.core_properties.created = datetime.fromisoformat("2024-05-01")
report.add_heading("Grüße 日本", 1)
paragraph = report.add_paragraph(' "quoted" & <marked>\tup\nnext ', style="List Bullet")
run = paragraph.add_run(" ")
run.bold, run.font.size, run.font.color.rgb = True, Pt(14), RGBColor(1, 2, 3)
paragraph.insert_paragraph_before("before").alignment = 1
link = OxmlElement("w:hyperlink")
link.set(qn("r:id"), report.part.relate_to("https://example.com/?a=1&b", docx.opc.constants.RELATIONSHIP_TYPE.HYPERLINK, True))
link.append(paragraph.add_run("link")._r)
paragraph._p.append(link)
table = report.add_table(3, 3, "Table Grid")
for index, cell in enumerate(table._cells):
    cell.text = str(index)
table.cell(0, 0).merge(table.cell(1, 1))
table.cell(2, 2)._tc.get_or_add_tcPr().append(parse_xml(f'<w:shd {nsdecls("w")} w:fill="D9D9D9"/>'))
table._tbl.append(copy.deepcopy(table.rows[2]._tr))
report.add_picture("dot.png", width=Inches(1))
report.add_section().header.is_linked_to_previous = False
report.sections[1].header.paragraphs[0].text = "Header"
gone = report.add_paragraph("gone")._p
gone.getparent().remove(gone)
report.add_page_break()
report.save("report.docx")

again = docx.Document("report.docx")
print([(one.style.name, one.text) for one in again.paragraphs])
print([[cell.text for cell in row.cells] for row in again.tables[0].rows])
print([len(list(section.iter_inner_content())) for section in again.sections], len(again.inline_shapes))
print([one.url for one in again.paragraphs[2].hyperlinks], again.element.xpath("count(//w:t)"))
print(again.element.xpath("(//w:tc)[last()]//w:t/text() | //w:shd/@w:fill"), again.paragraphs[0]._p.getnext().text)
print(again.paragraphs[0]._p.xml.partition(">")[2])
try:
    again.add_paragraph("\0")
except ValueError as error:
    print(error)

deck = pptx.Presentation()
slide = deck.slides.add_slide(deck.slide_layouts[1])
slide.shapes.title.text, slide.placeholders[1].text = "Sales", "one\ntwo"
slide.shapes.add_picture("dot.png", 0, 0)
slide.shapes.add_table(2, 2, 0, 0, 900, 900).table.cell(1, 1).text = "x"
data = CategoryChartData()
data.categories = ["a", "b"]
data.add_series("s", [1, 2])
slide.shapes.add_chart(XL_CHART_TYPE.COLUMN_CLUSTERED, 0, 0, 900, 900, data)
slide.notes_slide.notes_text_frame.text = "note"
deck.save("deck.pptx")
shapes = pptx.Presentation("deck.pptx").slides[0].shapes
print([(shape.name, shape.width, shape.has_text_frame and shape.text) for shape in shapes])
print(shapes[4].chart.plots[0].series[0].values, list(shapes[4].chart.plots[0].categories))

for name in ("report.docx", "deck.pptx"):
    with zipfile.ZipFile(name) as package:
        for part in sorted(package.namelist()):
            if part.endswith((".xml", ".rels")) and "Layout" not in part:
                print(part, hashlib.sha256(package.read(part)).hexdigest()[:12])
