"""Self-contained, printable HTML pages.

A template is in its package's `templates` directory, extends "base.html" and fills the block
`body`. It receives images and figures as data URLs.
"""

import base64
import io
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np
from PIL import Image

from freqseg.errors import wrap_errors
from freqseg.filesystem import atomic_write
from freqseg.plotting.figures import render_figure
from freqseg.plotting.panels import format_css_colour

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def write_html_page(path: Path, package: str, template_name: str, **values: Any) -> None:
    """Render a template of `package` with every value escaped, and write it atomically.

    `values` must include `title`.
    """
    template = _get_template_environment(package).get_template(template_name)
    stream = template.stream(footer=format_footer(), **values)
    with wrap_errors(path, "could not be written"), atomic_write(path) as temporary_path:
        stream.dump(str(temporary_path), encoding="utf-8", errors="replace")


def format_footer() -> str:
    created = datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z")
    return f"Created with napari-freqseg on {created}. A research tool, not a medical device."


@cache
def _get_template_environment(package: str) -> jinja2.Environment:
    loaders = [jinja2.PackageLoader(name) for name in (package, "freqseg.plotting")]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = format_number
    environment.filters["colour"] = format_css_colour
    environment.filters["data_url"] = _build_data_url
    return environment


def format_number(value: float | None, decimal_count: int = 3) -> str:
    """Format `value` for a table cell; None and non-finite values give a dash."""
    if value is None or not np.isfinite(value):
        return "\N{EN DASH}"
    return f"{value:z.{decimal_count}f}"


def encode_jpeg(pixels: np.ndarray) -> bytes:
    """Encode uint8 `pixels` without chroma subsampling, which would blur thin outlines."""
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=85, subsampling=0)
    return buffer.getvalue()


def encode_image_url(pixels: np.ndarray) -> str:
    """Return uint8 `pixels` as a JPEG data URL."""
    return _build_data_url(encode_jpeg(pixels), "jpeg")


def encode_figure_url(figure: Figure) -> str:
    """Return `figure` as a PNG data URL."""
    buffer = io.BytesIO()
    render_figure(figure, buffer, format="png", dpi=150)
    return _build_data_url(buffer.getvalue(), "png")


def _build_data_url(content: bytes, subtype: str) -> str:
    return f"data:image/{subtype};base64,{base64.b64encode(content).decode()}"
