"""Read the inputs of `freqseg train` as labelled examples with their groups and splits."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from freqseg.datasets import (
    CLASSES_FILE,
    ImageMaskPair,
    find_annotations,
    identify_public_dataset,
    merge_groups_by_name,
    pair_images,
    read_class_names,
    read_pair_mask,
)
from freqseg.errors import FreqsegError
from freqseg.images import LabelledMask, get_image_stem, probe
from freqseg.models import DataSource
from freqseg.study import (
    ExportCase,
    ImageLocation,
    is_study,
    list_image_locations,
    open_study,
    read_image_at,
    select_export_cases,
)
from freqseg.tables import groups_beside

# A model card may be shared, and a directory name may identify a patient or a site.
_LOCAL_DATA_SOURCE = DataSource(name="local data")


@dataclass(frozen=True)
class LabelledExample:
    name: str
    group: str
    split: str | None
    load: Callable[[], tuple[np.ndarray, np.ndarray]]
    """Returns the 8-bit image and its (H, W) mask of class labels."""
    load_object_ids: Callable[[], np.ndarray] | None = None
    """Returns the mask before instance ids are merged into class labels."""
    image_path: Path | None = None


@dataclass(frozen=True)
class LabelledDataset:
    data_source: DataSource
    classes: tuple[str, ...]
    """Empty if the data does not name them."""
    examples: list[LabelledExample]
    unlisted_file_count: int = 0
    """How many files of a public data set were skipped because its split list lacks them."""
    directory_name: str = ""
    """Empty for a public data set. It is never written to a model card."""

    @property
    def name(self) -> str:
        """The name for messages and for a recipe's sampling weights."""
        return self.directory_name or self.data_source.name


def read_labelled_dataset(directory: Path) -> LabelledDataset:
    """Read a study, an export, or any directory of images with masks."""
    if not directory.is_dir():
        raise FreqsegError(f"{directory}: no such directory")
    return _read_study(directory) if is_study(directory) else _read_directory(directory)


def _read_study(directory: Path) -> LabelledDataset:
    study = open_study(directory)
    classes = study.classes
    examples = [
        LabelledExample(
            case.stem,
            case.group,
            case.split,
            partial(_load_export_case, case, len(classes)),
            partial(_load_export_case_object_ids, case),
            case.case.location.path,
        )
        for case in select_export_cases(study)[0]
    ]
    return LabelledDataset(_LOCAL_DATA_SOURCE, classes, examples, 0, study.directory.name)


def _read_directory(directory: Path) -> LabelledDataset:
    all_pairs = [pair for pair in pair_images(directory) if pair.mask]
    if not all_pairs and (annotations := find_annotations(directory)) and annotations.images:
        raise FreqsegError(
            f"{directory}: holds {annotations.title} annotations; run freqseg import STUDY "
            f'"{directory}" --as-reference, and train on STUDY'
        )
    if not all_pairs:
        raise FreqsegError(f"{directory}: holds no images with masks")
    stems = [get_image_stem(pair.image) for pair in all_pairs]
    is_export = (directory / CLASSES_FILE).is_file()
    public = None if is_export else identify_public_dataset(directory, stems)
    rows = public.read_rows() if public else {}
    classes = tuple(public.classes if public else read_class_names(directory))
    # The user's split directories take precedence over a public data set's split list.
    uses_split_list = bool(public) and not any(pair.split for pair in all_pairs)
    # A file that the split list lacks could show the same patient as a test image.
    pairs = [
        pair
        for pair, stem in zip(all_pairs, stems, strict=True)
        if not uses_split_list or stem in rows
    ]
    groups = _resolve_groups(directory, [pair.image for pair in pairs], rows)
    examples = []
    for pair, group in zip(pairs, groups, strict=True):
        stem = get_image_stem(pair.image)
        split = rows[stem]["split"] if uses_split_list else pair.split
        for location in list_image_locations(pair.image):
            name = stem if location.frame is None else f"{stem}_frame{location.frame:05}"
            load = partial(_load_pair, pair, location, len(classes))
            load_object_ids = partial(_load_pair_object_ids, pair, location)
            examples.append(LabelledExample(name, group, split, load, load_object_ids, pair.image))
    if not public:
        return LabelledDataset(_LOCAL_DATA_SOURCE, classes, examples, 0, directory.resolve().name)
    data_source = DataSource(name=public.title, credit=public.credit, terms=public.terms)
    return LabelledDataset(data_source, classes, examples, len(all_pairs) - len(pairs))


def _resolve_groups(
    directory: Path, image_paths: list[Path], split_list_rows: dict[str, dict[str, str]]
) -> list[str]:
    """Return each image's group: from the split list, a group table, its header or its name."""
    listed_groups = [
        split_list_rows.get(get_image_stem(path), {}).get("group") for path in image_paths
    ]
    if not split_list_rows and (table := groups_beside(directory)):
        listed_groups = [table.find_value(path) for path in image_paths]
    groups = [
        group or probe(path).group for group, path in zip(listed_groups, image_paths, strict=True)
    ]
    return merge_groups_by_name(image_paths, groups, [bool(group) for group in listed_groups])


def _load_export_case(case: ExportCase, class_count: int) -> tuple[np.ndarray, np.ndarray]:
    labels = convert_to_class_labels(case.load_mask().class_labels, class_count == 1)
    return case.load_image(), labels


def _load_export_case_object_ids(case: ExportCase) -> np.ndarray:
    return case.load_mask().labels


def _load_pair(
    pair: ImageMaskPair, location: ImageLocation, class_count: int
) -> tuple[np.ndarray, np.ndarray]:
    labels = read_pair_mask(pair, location.frame).to_labelled_mask().class_labels
    return read_image_at(location).pixels, convert_to_class_labels(labels, class_count == 1)


def _load_pair_object_ids(pair: ImageMaskPair, location: ImageLocation) -> np.ndarray:
    return read_pair_mask(pair, location.frame).labels


def convert_to_class_labels(labels: np.ndarray, is_instance_mask: bool) -> np.ndarray:
    """Map every instance id to class 1 if `is_instance_mask`."""
    return LabelledMask(labels, {} if is_instance_mask else None).class_labels
