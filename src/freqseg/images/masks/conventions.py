"""What a mask's dataset declares about its values, by a file beside it or by its layout."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, get_args

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.images.colours import Colour
from freqseg.images.filenames import get_image_stem, split_into_words
from freqseg.images.masks.labelled import IGNORE_LABEL
from freqseg.images.masks.numbering import parse_colour
from freqseg.images.masks.values import Legend, ReadAs
from freqseg.tabular import read_rows

LEGEND_FILE = "mask-legend.csv"
VOC_VOID_COLOUR = (224, 224, 192)
_VOC_VOID_INDEX = 255
_HC18_PATTERN = re.compile(r"\d{3}_\d*HC_Annotation")
_GLAS_PATTERN = re.compile(r"(train|testA|testB)_\d+(_anno)?")
_CITYSCAPES_IDS_PER_CLASS = 1000
_INSTANCE_DIRECTORY_PATTERN = re.compile(
    r"((masks?|labels?|gt) )?instances?( (masks?|labels?|maps?|ids|gt|segmentations?))?"
    r"|segmentation object( png)?"
)
_MAX_DECLARED_LABEL = 4096


@dataclass(frozen=True)
class MaskConvention:
    read_as: ReadAs | None = None
    legend: Legend | None = None
    """Maps every stored value. `IGNORE_LABEL` marks ignored pixels."""
    class_names: Mapping[int, str] = field(default_factory=dict)
    class_colours: Mapping[int, Colour] = field(default_factory=dict)
    ignore_value: int | None = None
    stores_classes: bool = False
    """Whether the masks are known to be semantic, so neither instances nor outlines."""
    object_path: Path | None = None
    """Where the layout stores the object ids of the same image. The file may be missing."""
    ids_per_class: int = 0
    """If not 0, an id of at least this number is `class * ids_per_class + object index`."""
    object_tables: Mapping[str, Mapping[int, int]] = field(default_factory=dict)
    """By file stem, the class of each object id."""
    object_classes: Mapping[int, int] | None = None
    """The entry of `object_tables` for this file."""

    def create_identity_legend(self) -> Legend:
        """Return the legend under which the declared labels are stored directly."""
        legend: dict[int | str, int] = {label: label for label in (0, *self.class_names)}
        return legend | ({self.ignore_value: IGNORE_LABEL} if self.ignore_value else {})


def find_mask_convention(path: Path) -> MaskConvention:
    """Return the convention of the mask file `path`. A `LEGEND_FILE` overrides its layout."""
    path = path.absolute()
    convention = _find_layout_convention(path)
    if stated := _read_nearest(path, LEGEND_FILE, _parse_legend_file):
        return replace(
            convention,
            read_as=stated.read_as or (None if stated.legend else convention.read_as),
            legend=stated.legend or convention.legend,
            class_names=stated.class_names or convention.class_names,
        )
    return convention


def get_object_mask_path(path: Path) -> Path | None:
    """Return where VOC or Cityscapes stores the object ids of the class mask `path`."""
    if path.parent.name.startswith("SegmentationClass"):
        return path.parent.with_name(path.parent.name.replace("Class", "Object")) / path.name
    if "_labelIds." in path.name:
        return path.with_name(path.name.replace("_labelIds.", "_instanceIds."))
    return None


def read_nnunet_convention(description_path: Path) -> MaskConvention:
    """Return the classes and the ignore label of nnU-Net's `dataset.json`."""
    with wrap_errors(description_path, "not a readable dataset description"):
        names = {}
        for key, value in json.loads(description_path.read_bytes())["labels"].items():
            # Version 1 maps numbers to names. A list is a region, the union of several labels.
            if key.isdecimal():
                names[int(key)] = str(value)
            elif not isinstance(value, list):
                names[int(value)] = key
    return _create_named_convention(names)


def _find_layout_convention(path: Path) -> MaskConvention:
    stem, directory = get_image_stem(path), path.parent
    if _HC18_PATTERN.fullmatch(stem):
        return MaskConvention("outlines")
    is_voc = directory.name.startswith(("SegmentationClass", "SegmentationObject"))
    ignore_value = _VOC_VOID_INDEX if is_voc else None
    is_instance_directory = _INSTANCE_DIRECTORY_PATTERN.fullmatch(split_into_words(directory.name))
    if stem.endswith("_cp_masks") or is_instance_directory or _is_glas_mask(path):
        return MaskConvention("instances", ignore_value=ignore_value)
    declared, object_path = None, get_object_mask_path(path)
    if is_voc:
        declared = (
            _read_nearest(path, "labelmap.txt", _parse_voc_label_map)
            or _read_nearest(path, "class_names.txt", _parse_labelme_class_names)
            or MaskConvention(stores_classes=True)
        )
    elif stem.endswith(("_labelIds", "_instanceIds")):
        declared = _read_nearest(path, "label_colors.txt", _parse_cityscapes_colours, 5)
        declared = declared or MaskConvention(stores_classes=True)
        if stem.endswith("_instanceIds"):
            return replace(
                declared, read_as="instances", legend=None, ids_per_class=_CITYSCAPES_IDS_PER_CLASS
            )
    elif directory.name in ("labelsTr", "labelsTs"):
        declared = _read_nearest(path, "dataset.json", read_nnunet_convention, 2)
    elif stem.endswith("_mask"):
        declared = _read_nearest(path, "_classes.csv", _parse_roboflow_classes, 1)
    if declared is None and directory.name == "masks":
        declared = _read_nearest(path, "classes.json", _parse_export_classes)
    if declared is None:
        return MaskConvention()
    return replace(
        declared,
        ignore_value=declared.ignore_value or ignore_value,
        object_classes=declared.object_tables.get(stem),
        object_path=object_path,
    )


def _is_glas_mask(path: Path) -> bool:
    stem = get_image_stem(path)
    if not _GLAS_PATTERN.fullmatch(stem):
        return False
    # Other datasets also have names like train_1.
    return (
        stem.startswith("test")
        or stem.endswith("_anno")
        or path.with_stem("testA_1").is_file()
        or any(parent.name.lower() == "glas" for parent in path.parents[:3])
    )


def _read_nearest(
    path: Path, file_name: str, parse_file: Callable[[Path], MaskConvention], depth: int = 3
) -> MaskConvention | None:
    """Parse the first `file_name` in the `depth` directories that enclose `path`."""
    for directory in path.parents[:depth]:
        if (directory / file_name).is_file():
            status = (directory / file_name).stat()
            return _parse_cached(
                parse_file, directory / file_name, status.st_mtime_ns, status.st_size
            )
    return None


@lru_cache(maxsize=32)
def _parse_cached(
    parse_file: Callable[[Path], MaskConvention], path: Path, mtime_ns: int, byte_count: int
) -> MaskConvention:
    with wrap_errors(path, "not a readable list of labels"):
        return parse_file(path)


def _create_named_convention(names_by_value: Mapping[int, str], **fields: Any) -> MaskConvention:
    ignore_values = [value for value, name in names_by_value.items() if name == "ignore"]
    class_names = {
        value: name
        for value, name in names_by_value.items()
        if 0 < value <= _MAX_DECLARED_LABEL and value not in ignore_values
    }
    ignore_value = max(ignore_values, default=None)
    return MaskConvention(
        class_names=class_names, ignore_value=ignore_value, stores_classes=True, **fields
    )


def _read_lines(path: Path) -> list[str]:
    lines = map(str.strip, path.read_text(encoding="utf-8-sig").splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def _parse_legend_file(path: Path) -> MaskConvention:
    """Parse rows of value, label (or "ignore") and optional name, and a row "read as"."""
    legend: dict[int | str, int] = {}
    class_names, read_as, columns = {}, None, [0, 1, 2]
    for line_number, cells in read_rows(path):
        headers = [split_into_words(cell) for cell in cells]
        if {"value", "label"} <= set(headers):
            columns = [[*headers, name].index(name) for name in ("value", "label", "name")]
            continue
        is_read_as = headers[:1] == ["read as"]
        value_text, label_text, name = (
            cells[index] if index < len(cells) else ""
            for index in ([0, 1, 2] if is_read_as else columns)
        )
        if is_read_as:
            choices = get_args(ReadAs)
            read_as = next((choice for choice in choices if choice == label_text.lower()), None)
            if read_as is None:
                raise FreqsegError(
                    f"{path}: line {line_number} must give one of {', '.join(choices)}"
                )
        elif label_match := re.fullmatch(r"(\d+)(?:[.,]0+)?|ignore", label_text.lower()):
            label = int(label_match[1] or IGNORE_LABEL)
            with wrap_errors(path, f"line {line_number} is not a value and a label"):
                number_match = re.fullmatch(r"(-?\d+)(?:[.,]0+)?", value_text)
                value = int(number_match[1]) if number_match else f"#{parse_colour(value_text):06x}"
            if legend.setdefault(value, label) != label:
                raise FreqsegError(f"{path}: line {line_number} gives {value} a second label")
            if name and 0 < label <= _MAX_DECLARED_LABEL:
                class_names[label] = name
    if not legend and not read_as:
        raise FreqsegError(f"{path}: no row has a value and a label")
    return MaskConvention(read_as, legend or None, class_names)


def _create_coloured_convention(entries: list[tuple[str, Colour]]) -> MaskConvention:
    """Number the (name, colour) `entries` in order, after the background."""
    background_names = ("background", "unlabeled")
    backgrounds = [entry for entry in entries if entry[0].lower() in background_names][:1]
    classes = [entry for entry in entries if entry not in backgrounds]
    numbered = list(enumerate([*(backgrounds or [("background", (0, 0, 0))]), *classes]))
    legend: dict[int | str, int] = {f"#{bytes(VOC_VOID_COLOUR).hex()}": IGNORE_LABEL}
    for label, (name, colour) in numbered:
        legend[f"#{bytes(colour).hex()}"] = IGNORE_LABEL if name == "ignored" else label
    classes_by_label = {label: entry for label, entry in numbered[1:] if entry[0] != "ignored"}
    return _create_named_convention(
        {label: name for label, (name, _) in classes_by_label.items()},
        class_colours={label: colour for label, (_, colour) in classes_by_label.items()},
        legend=legend,
    )


def _parse_colour_components(texts: list[str]) -> Colour:
    red, green, blue = map(int, texts)
    return red, green, blue


def _parse_voc_label_map(path: Path) -> MaskConvention:
    """Parse CVAT's lines "name:r,g,b:parts:actions"."""
    rows = (line.split(":") for line in _read_lines(path))
    entries = [(name, _parse_colour_components(colour.split(","))) for name, colour, *_ in rows]
    return _create_coloured_convention(entries)


def _parse_cityscapes_colours(path: Path) -> MaskConvention:
    """Parse CVAT's lines "r g b name"."""
    rows = (line.split(maxsplit=3) for line in _read_lines(path))
    return _create_coloured_convention(
        [(row[3], _parse_colour_components(row[:3])) for row in rows]
    )


def _parse_labelme_class_names(path: Path) -> MaskConvention:
    names = [name for name in _read_lines(path) if name != "__ignore__"]
    return _create_named_convention(dict(enumerate(names)))


def _parse_export_classes(path: Path) -> MaskConvention:
    """Parse the classes.json of an export. Other tools' files of that name declare nothing."""
    document = json.loads(path.read_bytes())
    if not isinstance(document, dict) or not document.keys() & {"ignore_label", "object_classes"}:
        return MaskConvention()
    tables = {
        stem: {int(label): int(number) for label, number in table.items()}
        for stem, table in document.get("object_classes", {}).items()
    }
    return MaskConvention(
        class_names=dict(enumerate(document["classes"], start=1)),
        ignore_value=document.get("ignore_label"),
        stores_classes=not tables,
        object_tables=tables,
    )


def _parse_roboflow_classes(path: Path) -> MaskConvention:
    """Parse rows of a pixel value and a class name, in either order."""
    rows = [[cell for cell in cells if cell] for _, cells in read_rows(path)]
    is_reversed = ["class", "pixel value"] in [list(map(split_into_words, row)) for row in rows]
    pairs = [row[1::-1] if is_reversed else row[:2] for row in rows if len(row) > 1]
    return _create_named_convention(
        {int(float(value)): name for value, name in pairs if value[0].isdecimal()}
    )
