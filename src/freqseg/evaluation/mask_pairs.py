"""Pairs of predicted and true masks, and the label convention of each set of masks."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from freqseg.errors import FreqsegError
from freqseg.evaluation.array_inputs import (
    PredictedMask,
    read_probability_map,
    threshold_probability,
)
from freqseg.images import (
    ImageHeader,
    LabelledMask,
    ReadAs,
    Spacing,
    get_image_stem,
    open_reader,
    read_mask,
)

_MAX_CONVERSION_MESSAGE_COUNT = 4


@dataclass(frozen=True)
class MaskPair:
    name: str
    predicted: Path
    truth: Path
    frame: int | None
    spacing: Spacing | None
    """From the file headers."""


def get_pair_names(pairs: list[tuple[Path, Path]], root_directory: Path) -> list[str]:
    """Return each prediction's stem; for a repeated stem, its path relative to `root_directory`."""
    stems = [get_image_stem(predicted) for predicted, _ in pairs]
    stem_counts = Counter(stems)
    return [
        stem if stem_counts[stem] == 1 else predicted.relative_to(root_directory).as_posix()
        for stem, (predicted, _) in zip(stems, pairs, strict=True)
    ]


def iter_frame_pairs(name: str, predicted: Path, truth: Path) -> Iterator[MaskPair]:
    """Yield one pair per frame. Raise if the files differ in size or axis directions."""
    predicted_reader, true_reader = open_reader(predicted), open_reader(truth)
    predicted_header, true_header = predicted_reader.header, true_reader.header
    if (predicted_header.shape, predicted_header.frames) != (true_header.shape, true_header.frames):
        raise FreqsegError(
            f"{predicted}: its size is {_format_size(predicted_header)}, "
            f"but that of {truth} is {_format_size(true_header)}"
        )
    if predicted_reader.axis_codes and true_reader.axis_codes not in (
        "",
        predicted_reader.axis_codes,
    ):
        raise FreqsegError(
            f"{predicted}: its axes run {predicted_reader.axis_codes}, "
            f"but those of {truth} run {true_reader.axis_codes}"
        )
    spacing = true_header.spacing or predicted_header.spacing
    if true_header.frames == 1:
        yield MaskPair(name, predicted, truth, None, spacing)
    else:
        for frame in range(true_header.frames):
            yield MaskPair(f"{name}, frame {frame}", predicted, truth, frame, spacing)


@dataclass
class MaskSetReader:
    """Reads the predicted or the true masks, and accumulates their label convention."""

    title: str
    read_as: ReadAs | None = None
    holds_probabilities: bool = False
    max_label: int = 0
    has_instances: bool = False
    has_object_classes: bool = False
    is_binary: bool = True
    """Every non-empty mask so far is stored as black and white."""
    legend: dict[str, int] = field(default_factory=dict)
    """The label of each grey level or colour, by "#rrggbb"."""
    conversions: Counter[str] = field(default_factory=Counter)

    def read_mask(self, path: Path, frame: int | None) -> PredictedMask:
        if self.holds_probabilities:
            return threshold_probability(read_probability_map(path, frame), str(path))
        return read_mask(path, frame=frame, read_as=self.read_as).to_labelled_mask(), None

    def inspect_file(self, path: Path, frame: int | None) -> None:
        if self.holds_probabilities:
            self.max_label = 1
            return
        mask = read_mask(path, frame=frame, read_as=self.read_as)
        self.update_statistics(mask.to_labelled_mask(), mask.is_black_and_white)
        self.legend |= mask.legend
        is_plain = mask.is_black_and_white and len(mask.messages) == 1 and not mask.has_soft_edges
        self.conversions.update(() if is_plain else mask.messages)

    def update_statistics(self, mask: LabelledMask, is_black_and_white: bool) -> None:
        self.max_label = max(self.max_label, mask.max_label)
        self.has_instances |= mask.has_instances and mask.max_label > 1
        self.has_object_classes |= max((mask.object_classes or {}).values(), default=1) > 1
        # A 0/1 or palette mask may be a multi-class mask whose other classes are absent.
        self.is_binary &= is_black_and_white or not mask.max_label

    @property
    def has_one_class(self) -> bool:
        if self.has_instances:
            return not self.has_object_classes
        return self.max_label == 1 and self.is_binary

    def describe_conversions(self) -> list[str]:
        return [
            f"In {count} of the {self.title} masks: {conversion}."
            for conversion, count in self.conversions.most_common(_MAX_CONVERSION_MESSAGE_COUNT)
        ]


def check_label_mappings(predicted: MaskSetReader, truth: MaskSetReader) -> None:
    """Raise if a stored value has different labels in the two sets.

    Values are numbered per directory, so a value missing from one shifts the labels of the others.
    """
    predicted_labels, true_labels = predicted.legend, truth.legend
    for value in sorted(predicted_labels.keys() & true_labels.keys()):
        if predicted_labels[value] != true_labels[value]:
            raise FreqsegError(
                f"The value {value} is label {predicted_labels[value]} in the predictions and "
                f"{true_labels[value]} in the truth; put a mask-legend.csv with the columns value "
                "and label beside both"
            )


def _format_size(header: ImageHeader) -> str:
    frame_text = f" in {header.frames} frames" if header.frames > 1 else ""
    return f"{header.width} x {header.height} pixels{frame_text}"
