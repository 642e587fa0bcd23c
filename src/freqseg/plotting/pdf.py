"""Rendering a document's blocks as an A4 PDF file."""

import io
from collections.abc import Sequence
from functools import cache
from itertools import batched
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import matplotlib
from reportlab import platypus, rl_config
from reportlab.lib.enums import TA_RIGHT
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.units import mm
from reportlab.pdfbase.pdfmetrics import registerFont, stringWidth
from reportlab.pdfbase.ttfonts import TTFont

from freqseg.errors import wrap_errors
from freqseg.filesystem import atomic_write
from freqseg.plotting.blocks import Block, Card, Heading, Paragraph, Table
from freqseg.plotting.pages import format_footer

_MARGIN = 15 * mm
_WIDTH = A4[0] - 2 * _MARGIN - 12  # A frame has 6 points of padding.
_REGULAR, _BOLD = "DejaVuSans", "DejaVuSans-Bold"
_FONT_SIZE, _LEADING, _CELL_PADDING = 8, 10.5, 4
_TERM_WIDTH = 34 * mm
_MAX_ROWS_PER_TABLE = 200
"""Splitting a table across pages takes time quadratic in its row count."""
_GREY = "#535b64"
_CELL_STYLE = [
    ("FONT", (0, 0), (-1, -1), _REGULAR, _FONT_SIZE, _LEADING),
    ("VALIGN", (0, 0), (-1, -1), "TOP"),
    ("LEFTPADDING", (0, 0), (-1, -1), _CELL_PADDING),
    ("RIGHTPADDING", (0, 0), (-1, -1), _CELL_PADDING),
]


def write_pdf(path: Path, title: str, blocks: Sequence[Block], keywords: str) -> None:
    rl_config.useA85 = False  # ASCII85 enlarges every image, and its encoder is pure Python.
    flowables = [_create_text(title, "title")]
    for block, next_block in zip(blocks, [*blocks[1:], None], strict=False):
        match block:
            case Heading():
                # `keepWithNext` would move a long table to a new page, leaving this one blank.
                min_height_mm = 80 if isinstance(next_block, Card) else 35
                flowables.append(platypus.CondPageBreak(min_height_mm * mm))
                flowables.append(_create_text(block.text, "heading"))
            case Paragraph():
                flowables.append(_create_text(block.text, block.style))
            case Table():
                flowables += _create_tables(block)
            case Card():
                flowables.append(_create_card(block))
    footer = format_footer()

    def draw_footer(canvas: Any, document: Any) -> None:
        canvas.setFont(_REGULAR, 7)
        canvas.setFillColor(_GREY)
        canvas.drawString(_MARGIN + 6, 9 * mm, footer)
        canvas.drawRightString(A4[0] - _MARGIN - 6, 9 * mm, str(document.page))

    margins = dict.fromkeys(("leftMargin", "rightMargin", "topMargin", "bottomMargin"), _MARGIN)
    with wrap_errors(path, "could not be written"), atomic_write(path) as temporary_path:
        document = platypus.SimpleDocTemplate(
            str(temporary_path), pagesize=A4, title=title, keywords=keywords, **margins
        )
        document.build(flowables, onFirstPage=draw_footer, onLaterPages=draw_footer)


@cache
def _get_styles() -> dict[str, ParagraphStyle]:
    """The standard PDF fonts cover only Latin-1, so matplotlib's DejaVu Sans is embedded."""
    for name in (_REGULAR, _BOLD):
        registerFont(TTFont(name, Path(matplotlib.get_data_path(), "fonts", "ttf", f"{name}.ttf")))
    cell = ParagraphStyle("cell", fontName=_REGULAR, fontSize=_FONT_SIZE, leading=_LEADING)
    heading = {"fontName": _BOLD, "spaceBefore": 12, "spaceAfter": 4}
    options: dict[str, dict[str, Any]] = {
        "cell": {},
        "number": {"alignment": TA_RIGHT},
        "header": {"fontName": _BOLD},
        "number header": {"fontName": _BOLD, "alignment": TA_RIGHT},
        "term": {"textColor": _GREY},
        "body": {"spaceAfter": 4},
        "note": {"spaceBefore": 2, "spaceAfter": 4, "textColor": _GREY},
        "warning": {"spaceBefore": 6, "spaceAfter": 6, "backColor": "#fdf1e7", "borderPadding": 3},
        "title": heading | {"fontSize": 16, "leading": 20},
        "heading": heading | {"fontSize": 12, "leading": 15},
        "card": heading | {"fontSize": 9.5, "leading": 12},
    }
    return {name: ParagraphStyle(name, cell, **values) for name, values in options.items()}


def _create_text(text: str, style: str) -> platypus.Flowable:
    return platypus.Paragraph(escape(text).replace("\n", "<br/>"), _get_styles()[style])


def _create_cell(text: str, style_name: str, width: float) -> str | platypus.Flowable:
    """Text that fits one line stays a string, which is laid out many times faster."""
    if "\n" not in text and _measure_width(text, _REGULAR) <= width:
        return text
    return _create_text(text, style_name)


def _measure_width(text: str, font_name: str) -> float:
    return stringWidth(text, font_name, _FONT_SIZE) + 2 * _CELL_PADDING + 1


def _compute_column_widths(table: Table) -> list[float]:
    """Return widths that fill the page. Headers wrap first, and then the widest columns."""
    for split_header in (str.splitlines, str.split):
        widths = [
            max(
                *(_measure_width(part, _BOLD) for part in ["", *split_header(header)]),
                *(_measure_width(cell, _REGULAR) for cell in cells),
            )
            for header, *cells in zip(table.headers, *table.rows, strict=True)
        ]
        if sum(widths) <= _WIDTH:
            break
    while sum(widths) > _WIDTH:
        max_width = 0.95 * max(widths)
        widths = [min(width, max_width) for width in widths]
    return [width + (_WIDTH - sum(widths)) / len(widths) for width in widths]


def _create_tables(table: Table) -> list[platypus.Flowable]:
    widths, numeric_columns = _compute_column_widths(table), table.numeric_columns
    header = [
        _create_text(text, "number header" if index in numeric_columns else "header")
        for index, text in enumerate(table.headers)
    ]

    def create_row(cells: Sequence[str]) -> list[Any]:
        return [
            _create_cell(text, "number" if index in numeric_columns else "cell", widths[index])
            for index, text in enumerate(cells)
        ]

    style = [
        *_CELL_STYLE,
        *(("ALIGN", (index, 0), (index, -1), "RIGHT") for index in numeric_columns),
        ("LINEBELOW", (0, 0), (-1, 0), 0.8, "#8b939c"),
        ("LINEBELOW", (0, 1), (-1, -1), 0.3, "#e1e4e8"),
    ]
    return [
        platypus.Table(
            [header, *map(create_row, rows)],
            widths,
            style=style,
            repeatRows=1,
            hAlign="LEFT",
            spaceAfter=6,
            splitInRow=1,
        )
        for rows in batched(table.rows, _MAX_ROWS_PER_TABLE, strict=False)
    ]


def _create_card(card: Card) -> platypus.Flowable:
    image_width = _WIDTH if card.is_large else 0.38 * _WIDTH
    image = None
    if card.jpeg:
        max_height = (110 if card.is_large else 65) * mm
        image = platypus.Image(
            io.BytesIO(card.jpeg), image_width, max_height, "proportional", hAlign="LEFT"
        )
    is_beside = image is not None and not card.is_large
    details_width = _WIDTH - (image_width + 2 * _CELL_PADDING) * is_beside
    style = [
        *_CELL_STYLE,
        ("TOPPADDING", (0, 0), (-1, -1), 1),
        ("BOTTOMPADDING", (0, 0), (-1, -1), 1),
    ]
    value_width = details_width - _TERM_WIDTH
    rows = [
        [_create_cell(term, "term", _TERM_WIDTH), _create_cell(value, "cell", value_width)]
        for term, value in card.details
    ]
    details_style = [*style, ("TEXTCOLOR", (0, 0), (0, -1), _GREY)]
    details = platypus.Table(rows, [_TERM_WIDTH, value_width], style=details_style, splitInRow=1)
    flowables = [_create_text(card.title, "card")] if card.title else []
    if is_beside:
        style = [*style, ("LEFTPADDING", (0, 0), (-1, -1), 0)]
        widths = [_WIDTH - details_width, details_width]
        flowables.append(platypus.Table([[image, details]], widths, style=style, splitInRow=1))
    else:
        flowables += filter(None, [image, details])
    return platypus.KeepTogether(flowables)
