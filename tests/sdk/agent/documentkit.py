"""Builds small Word, Excel, PowerPoint and PDF files in memory."""

import io

import docx
import openpyxl
import pptx

SCAN = None


def to_bytes(document):
    buffer = io.BytesIO()
    document.save(buffer)
    return buffer.getvalue()


def word(heading, text):
    document = docx.Document()
    document.add_heading(heading, 1)
    document.add_paragraph(text)
    return to_bytes(document)


def excel(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return to_bytes(book)


def powerpoint(title, text):
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[1])
    slide.shapes.title.text, slide.placeholders[1].text = title, text
    return to_bytes(deck)


def pdf(*pages):
    """Each page is a line of text, or SCAN for a page that holds only an image."""

    def stream(data, entries=""):
        return f"<< {entries} /Length {len(data)} >>\nstream\n{data}\nendstream"

    kids = " ".join(f"{5 + 2 * n} 0 R" for n in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
        stream("x" * 64, "/Type /XObject /Subtype /Image /Width 8 /Height 8 /ColorSpace /DeviceGray /BitsPerComponent 8"),
    ]
    for text in pages:
        resources = "/XObject << /Scan 4 0 R >>" if text is SCAN else "/Font << /F 3 0 R >>"
        objects.append(f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Resources << {resources} >> /Contents {len(objects) + 2} 0 R >>")
        objects.append(stream("q 612 0 0 792 0 0 cm /Scan Do Q" if text is SCAN else f"BT /F 12 Tf 72 600 Td ({text}) Tj ET"))
    body, index = "%PDF-1.4\n", "0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        index += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    size = len(objects) + 1
    return f"{body}xref\n0 {size}\n{index}trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF\n".encode("latin-1")
