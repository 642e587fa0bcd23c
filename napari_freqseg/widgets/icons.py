"""Line icons of the mask tools, drawn in the text colour of the viewer's theme."""

from napari.utils.theme import get_theme
from qtpy.QtCore import QByteArray, Qt
from qtpy.QtGui import QIcon, QPainter, QPixmap
from qtpy.QtSvg import QSvgRenderer

ICON_PATHS = {
    "smart": "M6 8v13l4-3.5 2.5 5 2.5-1.2-2.5-5h5zM16 2v6M13 5h6",
    "box": "M3 8V3h5M16 3h5v5M21 16v5h-5M8 21H3v-5M8 12a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "drag": "M5 2v4c0 3 7 2 7 6s-7 3-7 6v4M15 12h7M19 9l3 3-3 3",
    "snap": "M4 3v9a8 8 0 0 0 16 0V3h-5v9a3 3 0 0 1-6 0V3zM4 7h5M15 7h5",
    "ellipse": "M2 12a10 6.5 0 1 0 20 0a10 6.5 0 1 0-20 0M12 4v3M12 17v3",
    "smooth": "M2 9l4-5 4 5 4-5 4 5 4-5M2 19c6-8 12 6 20-4",
    "threshold": "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0M12 3v18M12 8h8M12 12h9M12 16h8",
    "wand": "M3 21L15 9M17 2v3M22 7h-3M21 3l-2 2M11 3l1.5 2M21 13l-2-1.5",
    "scribble": "M3 12C8 3 13 2 10 8S4 21 10 16s10-11 7-4-2 10 4 4",
    "select": "M5 3v16l4.5-4 3 6.5 3-1.5-3-6.5H19z",
    "revert": "M4 4v6h6M4.5 10a8 8 0 1 1 .5 6",
    "split": "M8 5a7 7 0 0 0 0 14zM16 5a7 7 0 0 1 0 14zM12 2v20",
    "merge": "M12 8a5.5 5.5 0 1 0 0 8a5.5 5.5 0 1 0 0-8",
    "delete": "M4 6h16M9 6V3h6v3M6 6l1 15h10l1-15M10 10v7M14 10v7",
    "paint": "M21 3l-10 9 2 2zM10 13c-5 0-3 6-7 7 5 2 10 0 9-5",
    "erase": "M14 4l7 7-9 9H7l-4-4zM9 9.5l7 7M12 20h9",
    "fill": "M10 3l8 8-7 7-8-8 6-6M3 11h15M20 15c-3 4-1 6 0 6s3-2 0-6",
    "polygon": "M4 9l9-6 8 7-4 11H7z",
    "pan_zoom": "M12 2v20M2 12h20M9 5l3-3 3 3M9 19l3 3 3-3M5 9l-3 3 3 3M19 9l3 3-3 3",
}
"""SVG path data on a 24 x 24 grid, by tool id or napari mode."""
_RENDER_SIZE_PX = 64


def create_tool_icon(tool_id: str, theme_id: str) -> QIcon:
    svg = (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24">'
        f'<path d="{ICON_PATHS[tool_id]}" stroke="{get_theme(theme_id).text.as_hex()}" '
        'fill="none" stroke-width="1.8" stroke-linecap="round" stroke-linejoin="round"/></svg>'
    )
    pixmap = QPixmap(_RENDER_SIZE_PX, _RENDER_SIZE_PX)
    pixmap.fill(Qt.GlobalColor.transparent)
    painter = QPainter(pixmap)
    QSvgRenderer(QByteArray(svg.encode())).render(painter)
    painter.end()
    return QIcon(pixmap)
