"""CVAT XML 1.1, for images and for video."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from xml.etree.ElementTree import Element

from freqseg.datasets.annotations.base import AnnotationDocument, CaseEntry, Shape, parse_colour
from freqseg.datasets.annotations.geometry import Geometry, Polygon
from freqseg.datasets.annotations.parsing import AnnotationFile
from freqseg.datasets.annotations.run_lengths import CvatRunLengths
from freqseg.errors import FreqsegError
from freqseg.images import probe

_ROOT_PATTERN = re.compile(rb"<annotations[\s>]")


class CvatReader:
    title = "CVAT XML"

    def can_read(self, file: AnnotationFile) -> bool:
        # Dropping null bytes also matches UTF-16.
        return file.extension == ".xml" and bool(
            _ROOT_PATTERN.search(file.head.replace(b"\0", b""))
        )

    def read_file(self, file: AnnotationFile, document: AnnotationDocument) -> None:
        video = _Video(document, Element("meta"))
        for element in file.iter_xml():
            if element.tag == "meta":
                video = _Video(document, element)
                for label in element.iterfind(".//labels/label"):
                    if label.findtext("type") not in ("tag", "skeleton", "points", "polyline"):
                        colour = parse_colour(label.findtext("color"))
                        document.declared_classes[label.findtext("name", "")] = colour
            elif element.tag == "image":
                _read_image(element, document)
            elif element.tag == "track":
                _read_track(element, document, video)


@dataclass
class _Video:
    """The frames of a video task: exported `frame_NNNNNN` images, or else the video file."""

    document: AnnotationDocument
    meta: Element

    def add_frame(self, frame: int) -> CaseEntry | None:
        shape = None
        if (size := self.meta.find(".//original_size")) is not None:
            shape = int(size.findtext("height", "")), int(size.findtext("width", ""))
        reference = f"frame_{frame:06}.png"
        if self._video_path is None:
            return self.document.add_image(f"images/{reference}", shape)
        return self.document.add_case((self._video_path, frame, None), reference, shape)

    @cached_property
    def _video_path(self) -> Path | None:
        document = self.document
        if len(self.meta.findall(".//task")) > 1:
            raise FreqsegError(
                f"{document.path}: has tracks of several tasks; export each task separately"
            )
        paths = document.index.paths
        if any(path.name.lower().startswith("frame_0") for path in paths):
            return None
        if source := self.meta.findtext(".//source"):
            if path := document.index.find_image(source, document.path.parent):
                return path
        elif len(paths) == 1 and probe(paths[0]).frames > 1:
            return paths[0]
        raise FreqsegError(f"{document.path}: its video {source or ''} is not among the images")


def _read_image(image: Element, document: AnnotationDocument) -> None:
    shape = (
        (int(image.attrib["height"]), int(image.attrib["width"])) if image.get("height") else None
    )
    if entry := document.add_image(image.attrib["name"], shape, image.get("subset", "")):
        for element in image:
            if element.tag != "tag" and element.get("outside") != "1":
                object_id = int(element.get("group_id") or 0) or None
                _add_shape(element, element.attrib["label"], object_id, entry, document)


def _read_track(track: Element, document: AnnotationDocument, video: _Video) -> None:
    """CVAT exports the interpolated shape of every frame, so nothing is interpolated here."""
    for element in track:
        is_outside = element.get("outside") == "1"
        if "frame" not in element.attrib or (is_outside and not _create_geometry(element)):
            continue
        entry = video.add_frame(int(element.attrib["frame"]))
        if entry and not is_outside:
            _add_shape(element, track.attrib["label"], int(track.attrib["id"]) + 1, entry, document)


def _add_shape(
    element: Element,
    class_name: str,
    object_id: int | None,
    entry: CaseEntry,
    document: AnnotationDocument,
) -> None:
    if geometry := _create_geometry(element):
        z_order = int(element.get("z_order") or 0)
        document.add_shape(entry, Shape(class_name, geometry, z_order, object_id))
    else:
        kind = "bounding box" if element.tag == "box" else element.tag
        document.add_unsupported_shape(entry, kind)


def _create_geometry(element: Element) -> Geometry | None:
    attributes = element.attrib
    match element.tag:
        case "polygon":
            return Polygon([[float(text) for text in re.split("[,;]", attributes["points"])]])
        case "ellipse":
            x, y, x_radius, y_radius = (float(attributes[key]) for key in ("cx", "cy", "rx", "ry"))
            degrees = float(attributes.get("rotation", 0))
            return Polygon.from_ellipse((x, y), (x_radius, y_radius), degrees)
        case "mask":
            keys = ("top", "left", "height", "width")
            top, left, height, width = (int(float(attributes[key])) for key in keys)
            return CvatRunLengths(attributes["rle"], (top, left, height, width))
    return None
