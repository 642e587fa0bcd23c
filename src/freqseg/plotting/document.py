"""Writing a document as HTML or PDF."""

from collections.abc import Sequence
from pathlib import Path

from freqseg.plotting.blocks import Block
from freqseg.plotting.pages import write_html_page

DOCUMENT_EXTENSIONS = (".html", ".htm", ".pdf")


def write_document(path: Path, title: str, blocks: Sequence[Block], keywords: str = "") -> None:
    """Write `blocks` in the format of `path`. The ASCII `keywords` appear verbatim in the file."""
    if path.suffix.lower() == ".pdf":
        from freqseg.plotting.pdf import write_pdf  # Slow to import.

        write_pdf(path, title, blocks, keywords)
        return
    typed_blocks = [(type(block).__name__, block) for block in blocks]
    values = {"title": title, "blocks": typed_blocks, "keywords": keywords}
    write_html_page(path, "freqseg.plotting", "document.html", **values)
