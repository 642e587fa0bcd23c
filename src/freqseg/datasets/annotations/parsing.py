"""Streaming JSON and XML parsers with limits on file size and nesting depth."""

import json
from collections.abc import Generator
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from xml.etree.ElementTree import Element

import ijson
import numpy as np
from defusedxml import DTDForbidden, ElementTree

from freqseg.errors import FreqsegError, wrap_errors

MAX_FILE_BYTES = 2**31
MAX_NESTING_DEPTH = 32
_HEAD_BYTES = 4096
_CHUNK_BYTES = 2**20
_SIGNATURE_EVENT_COUNT = 2000
_NON_STRUCTURAL_BYTES = bytes(set(range(256)) - set(b'"[]{}'))


class AnnotationFile:
    """A file that may contain annotations. What is read to identify its format is cached."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.extension = path.suffix.lower()

    @cached_property
    def head(self) -> bytes:
        """The first bytes; empty if the file is unreadable."""
        with suppress(OSError), self.path.open("rb") as file:
            return file.read(_HEAD_BYTES)
        return b""

    @cached_property
    def json_prefixes(self) -> frozenset[str]:
        """The ijson prefixes, such as "images.item.id", near the start of a JSON file."""
        prefixes = set()
        if self.extension in (".json", ".geojson"):
            with suppress(OSError, ValueError, ijson.JSONError), self._open_json() as file:
                events = ijson.parse(file, buf_size=_HEAD_BYTES)
                for prefix, _, _ in islice(events, _SIGNATURE_EVENT_COUNT):
                    prefixes.add(prefix)
        return frozenset(prefixes)

    def check_size(self) -> None:
        if (size := self.path.stat().st_size) > MAX_FILE_BYTES:
            raise FreqsegError(f"{self.path}: {size:,} bytes; the limit is {MAX_FILE_BYTES:,}")

    def iter_json(self, prefix: str) -> Generator[Any]:
        """Yield the values at the ijson `prefix`, one at a time; "" yields the whole document."""
        if self._json_depth > MAX_NESTING_DEPTH:
            raise self._create_depth_error()
        with self._open_json() as file:
            yield from ijson.items(file, prefix, use_float=True)

    def iter_xml(self) -> Generator[Element]:
        """Yield the complete children of the root element, one at a time. A DTD is rejected."""
        ancestors: list[Element] = []
        with self.path.open("rb") as file:
            for event, element in ElementTree.iterparse(file, ("start", "end"), forbid_dtd=True):
                if event == "start":
                    ancestors.append(element)
                    if len(ancestors) > MAX_NESTING_DEPTH:
                        raise self._create_depth_error()
                    continue
                ancestors.pop()
                if len(ancestors) == 1:
                    yield element
                    ancestors[0].remove(element)

    @contextmanager
    def _open_json(self) -> Generator[Any]:
        """Yield a reader of the file as UTF-8 without a BOM, the only encoding of ijson."""
        with self.path.open(encoding=json.detect_encoding(self.head), newline="") as file:
            yield SimpleNamespace(read=lambda size: file.read(size).encode())

    @cached_property
    def _json_depth(self) -> int:
        """The maximum nesting depth, or the first depth found over the limit. ijson has none."""
        depth = max_depth = quote_count = 0
        pending = b""
        with self._open_json() as file:
            while max_depth <= MAX_NESTING_DEPTH and (chunk := file.read(_CHUNK_BYTES)):
                chunk = (pending + chunk).replace(b"\\\\", b"")
                pending = b"\\" if chunk.endswith(b"\\") else b""
                structure = chunk.replace(b'\\"', b"").translate(None, _NON_STRUCTURAL_BYTES)
                codes = np.frombuffer(structure, np.uint8)
                is_quote = codes == ord('"')
                brackets = codes[~is_quote & ((quote_count + is_quote.cumsum()) % 2 == 0)]
                steps = np.where((brackets == ord("[")) | (brackets == ord("{")), 1, -1)
                max_depth = max(max_depth, depth + int(steps.cumsum().max(initial=0)))
                depth += int(steps.sum())
                quote_count += int(is_quote.sum())
        return max_depth

    def _create_depth_error(self) -> FreqsegError:
        return FreqsegError(f"{self.path}: nested more than {MAX_NESTING_DEPTH} levels deep")


@contextmanager
def wrap_format_errors(path: Path, message: str) -> Generator[None]:
    """Re-raise what malformed annotations cause as `FreqsegError("<path>: <message> (...)")`."""
    with wrap_errors(path, message):
        try:
            yield
        except KeyError as error:
            raise ValueError(f"{error} is missing") from error
        except DTDForbidden as error:
            raise ValueError("XML with a DTD or entities is not accepted") from error
