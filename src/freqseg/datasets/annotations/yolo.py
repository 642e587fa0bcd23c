"""Ultralytics YOLO segmentation labels: one text file per image, one polygon per line."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import yaml

from freqseg.datasets.annotations.base import AnnotationDocument, Shape
from freqseg.datasets.annotations.geometry import Patch, compute_bounding_region, validate_points
from freqseg.datasets.annotations.parsing import AnnotationFile, wrap_format_errors
from freqseg.images import Region

# An empty file, or a class index followed by at least four numbers.
_CONTENT_PATTERN = re.compile(r"\s*(\Z|\d+(\.0*)?([ \t]+[-+.\deE]+){4})")
_CLASS_LIST_FILE = "classes.txt"
_MAX_CONFIG_BYTES = 2**20
_MAX_BOX_VALUE_COUNT = 5
"""A box has 4 values, and a predicted one also a confidence."""


@dataclass(frozen=True)
class YoloPolygon:
    """Filled as the YOLO trainer does: vertices truncated to pixels, and the outline included."""

    coordinates: list[float]
    """x, y, x, y, ... as fractions of the image width and height."""

    def create_patch(self, window: Region) -> Patch:
        fractions = validate_points(self.coordinates)
        if np.abs(fractions - 0.5).max() > 1:
            raise ValueError("polygon coordinates must be fractions of the image size")
        points = (fractions * window[:1:-1]).astype(np.int32)
        top, left, height, width = compute_bounding_region(points, window)
        mask = np.zeros((height, width), np.uint8)
        if mask.size:
            cv2.fillPoly(mask, [points], 1, offset=(-left, -top))
        return Patch(top, left, mask.view(bool))


class _DatasetConfig(NamedTuple):
    name_by_index: dict[int, str]
    has_keypoints: bool = False


class YoloReader:
    title = "YOLO"

    def __init__(self) -> None:
        self._config_by_directory: dict[Path, _DatasetConfig] = {}

    def can_read(self, file: AnnotationFile) -> bool:
        if file.extension != ".txt" or file.path.name == _CLASS_LIST_FILE:
            return False
        return bool(_CONTENT_PATTERN.match(file.head.decode("utf-8-sig", "replace"))) and (
            "labels" in file.path.parts[-4:-1] or file.path.with_name(_CLASS_LIST_FILE).exists()
        )

    def read_file(self, file: AnnotationFile, document: AnnotationDocument) -> None:
        directory = file.path.parent
        if directory not in self._config_by_directory:
            self._config_by_directory[directory] = _read_config(directory)
        name_by_index, has_keypoints = self._config_by_directory[directory]
        document.declared_classes |= dict.fromkeys(name_by_index.values())
        image_directory = re.sub(r"(.*)/labels(?=/|$)", r"\1/images", directory.as_posix())
        entry = document.add_image(f"{image_directory}/{file.path.stem}.png")
        if entry is None:
            return
        for line in file.path.read_text(encoding="utf-8-sig").splitlines():
            if not (values := [float(text) for text in line.split()]):
                continue
            index, coordinates = int(values[0]), values[1:]
            if name_by_index and index not in name_by_index:
                raise ValueError(f"class index {index} is not among the dataset's names")
            if has_keypoints or len(coordinates) <= _MAX_BOX_VALUE_COUNT:
                document.add_unsupported_shape(entry, "bounding box")
            else:
                name = name_by_index.get(index, f"class {index + 1}")
                document.add_shape(entry, Shape(name, YoloPolygon(coordinates)))


def _read_config(label_directory: Path) -> _DatasetConfig:
    """Read the nearest YAML file with `names`, or classes.txt, up to two directories above."""
    for directory in (label_directory, *label_directory.parents[:2]):
        for path in sorted(directory.glob("[!.]*.y*ml"), key=lambda path: path.stem != "data"):
            if path.stat().st_size > _MAX_CONFIG_BYTES or b"names" not in path.read_bytes():
                continue
            with wrap_format_errors(path, "not a valid YOLO dataset file"):
                config = yaml.safe_load(path.read_bytes())
                if isinstance(config, dict) and (names := config.get("names")):
                    items = names.items() if isinstance(names, dict) else enumerate(names)
                    return _DatasetConfig(_convert_names(items), "kpt_shape" in config)
        if (path := directory / _CLASS_LIST_FILE).is_file():
            names = path.read_text(encoding="utf-8-sig").strip().splitlines()
            return _DatasetConfig(dict(enumerate(names)))
    return _DatasetConfig({})


def _convert_names(items: Iterable[tuple[Any, Any]]) -> dict[int, str]:
    name_by_index = {int(index): name for index, name in items}
    # A list or mapping could be a chain of YAML aliases that expands exponentially as text.
    if any(isinstance(name, list | dict) for name in name_by_index.values()):
        raise TypeError("class names must be text")
    return {index: str(name_by_index[index]) for index in sorted(name_by_index)}
