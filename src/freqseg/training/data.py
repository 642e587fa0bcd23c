"""Training data at the network's input size, split into train, val and test."""

import hashlib
import tempfile
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from freqseg.datasets import DEFAULT_SPLIT_FRACTIONS, assign_splits, merge_duplicate_groups
from freqseg.errors import FreqsegError
from freqseg.images import IGNORE_LABEL, compute_perceptual_hash
from freqseg.models import DataSource, Preprocessing, create_network_input, select_crop
from freqseg.progress import CancellationToken, raise_if_cancelled
from freqseg.training.labelled_datasets import LabelledDataset

# The mean fraction of an image's object pixels that the field-of-view crop may remove.
_MAX_CROPPED_FRACTION = 0.01
IGNORED_PLANE_VALUE = 255
"""The value of ignored pixels in the label plane, if `TrainingData.has_ignored_pixels`."""


class TrainingData:
    """The examples of all data sets, decoded once into a memory-mapped temporary file."""

    def __init__(
        self,
        datasets: Sequence[LabelledDataset],
        preprocessing: Preprocessing,
        scratch_directory: Path,
        *,
        with_boundaries: bool = False,
        multitask: bool = False,
        cancelled: CancellationToken | None = None,
    ) -> None:
        self.datasets = datasets
        self.data_sources = _number_repeated_names([dataset.data_source for dataset in datasets])
        self.preprocessing = preprocessing
        """As requested, but without `crop_to_field` if that would cut off objects."""
        self.examples = [example for dataset in datasets for example in dataset.examples]
        example_counts = [len(dataset.examples) for dataset in datasets]
        self.dataset_indices = np.repeat(range(len(datasets)), example_counts)
        with tempfile.TemporaryFile(dir=scratch_directory) as file:
            size = preprocessing.size
            shape = (len(self.examples), size, size, 4 + with_boundaries)
            self.planes = np.memmap(file, np.uint8, "w+", shape=shape)
            """uint8 (N, size, size, 4 or 5): red, green, blue, the label and the boundary."""
        self.has_ignored_pixels = False
        self._cancelled = cancelled
        self._max_labels = np.zeros(len(self.examples), int)
        self._cropped_fractions = np.zeros(len(self.examples))
        with ThreadPoolExecutor() as pool:
            self.hashes = list(pool.map(self._decode_example, range(len(self.examples))))
            if self._cropped_fractions.mean() > _MAX_CROPPED_FRACTION:
                self.preprocessing = preprocessing.model_copy(update={"crop_to_field": False})
                list(pool.map(self._decode_example, range(len(self.examples))))
        self.is_negative = self._max_labels == 0
        if self.is_negative.all():
            raise FreqsegError("Every mask is empty, so there is nothing to learn")
        self.label_tables = [np.arange(IGNORE_LABEL + 1, dtype=np.uint16)] * len(datasets)
        """For each data set, a lookup table from its labels to the labels of `classes`."""
        self.classes = self._merge_classes_by_name() if multitask else self._resolve_classes()
        if len(self.classes) + self.has_ignored_pixels > 255:
            raise FreqsegError("Training supports 255 classes, or 254 with an ignore label")
        self.splits = np.array(self._assign_splits())

    def get_split_indices(self, split: str) -> np.ndarray:
        return np.flatnonzero(self.splits == split)

    def compute_fingerprint(self) -> str:
        """Return a digest of every pixel, label and split."""
        digest = hashlib.sha256(self.planes.data)
        digest.update(self.splits.tobytes())
        return digest.hexdigest()

    def _decode_example(self, index: int) -> str:
        """Fill `planes[index]` and return the image's perceptual hash."""
        raise_if_cancelled(self._cancelled)
        example = self.examples[index]
        pixels, labels = example.load()
        is_ignored = np.equal(labels, np.uint16(IGNORE_LABEL))
        labels = labels * ~is_ignored
        self._max_labels[index] = labels.max()
        if self._max_labels[index] > 255:
            raise FreqsegError(f"{example.name}: its mask has more than 255 classes")
        size = self.preprocessing.size
        window = select_crop(pixels, self.preprocessing).window
        if object_area := np.count_nonzero(labels):
            self._cropped_fractions[index] = 1 - np.count_nonzero(labels[window]) / object_area
        self.planes[index, ..., :3] = create_network_input(pixels[window], self.preprocessing)
        self.planes[index, ..., 3] = _resize_labels(labels[window], size)
        if is_ignored.any():
            self.has_ignored_pixels = True
            self.planes[index, _resize_labels(is_ignored[window], size) > 0, 3] = (
                IGNORED_PLANE_VALUE
            )
        if self.planes.shape[3] > 4:
            object_ids = example.load_object_ids() if example.load_object_ids else labels
            self.planes[index, ..., 4] = _find_boundaries(_resize_labels(object_ids[window], size))
        return compute_perceptual_hash(pixels)

    def _merge_classes_by_name(self) -> tuple[str, ...]:
        """Return the union of the data sets' classes, and renumber the labels to match it."""
        classes = tuple(dict.fromkeys(name for data in self.datasets for name in data.classes))
        for dataset_index, dataset in enumerate(self.datasets):
            is_member = self.dataset_indices == dataset_index
            if (max_label := self._max_labels[is_member].max(initial=0)) > len(dataset.classes):
                raise FreqsegError(
                    f"{dataset.name}: multitask requires a class name for every label, "
                    f"but label {max_label} has none"
                )
            table = self.label_tables[dataset_index] = self.label_tables[dataset_index].copy()
            table[1 : len(dataset.classes) + 1] = [
                classes.index(name) + 1 for name in dataset.classes
            ]
            for index in np.flatnonzero(is_member):
                self.planes[index, ..., 3] = table[self.planes[index, ..., 3]]
        return classes

    def _resolve_classes(self) -> tuple[str, ...]:
        max_label = int(self._max_labels.max())
        class_lists = [dataset.classes for dataset in self.datasets if dataset.classes]
        if len(set(map(len, class_lists))) > 1:
            raise FreqsegError(
                "The data sets have different numbers of classes; set multitask to learn them all"
            )
        names = class_lists[0] if class_lists else ()
        if not names and max_label == 1:
            return ("object",)
        return names + tuple(f"class {label}" for label in range(len(names) + 1, max_label + 1))

    def _assign_splits(self) -> list[str]:
        predefined_splits = [example.split for example in self.examples]
        groups = [
            f"{dataset_index}/{example.group}"
            for dataset_index, example in zip(self.dataset_indices, self.examples, strict=True)
        ]
        if None in predefined_splits:
            groups = merge_duplicate_groups(groups, self.hashes)
        splits = assign_splits(groups, predefined_splits)
        if "val" not in splits:
            # Selecting the best epoch needs held-out images other than the test images.
            test_splits = [split if split == "test" else None for split in splits]
            splits = assign_splits(groups, test_splits, DEFAULT_SPLIT_FRACTIONS | {"test": 0})
        if not {"train", "val"} <= set(splits):
            raise FreqsegError(
                "Training needs at least two groups of images outside the test split"
            )
        return splits


def _number_repeated_names(data_sources: Sequence[DataSource]) -> list[DataSource]:
    """Append its 1-based position to each name that occurs more than once."""
    name_counts = Counter(source.name for source in data_sources)
    return [
        source.model_copy(update={"name": f"{source.name} {position}"})
        if name_counts[source.name] > 1
        else source
        for position, source in enumerate(data_sources, start=1)
    ]


def _resize_labels(labels: np.ndarray, size: int) -> np.ndarray:
    return cv2.resize(labels.astype(np.uint16), (size, size), interpolation=cv2.INTER_NEAREST_EXACT)


def _find_boundaries(object_ids: np.ndarray) -> np.ndarray:
    """Return a bool mask of the pixels within 1/128 of the image size of an object's contour."""
    radius = max(1, round(len(object_ids) / 128))
    kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)
    return cv2.morphologyEx(object_ids, cv2.MORPH_GRADIENT, kernel) > 0
