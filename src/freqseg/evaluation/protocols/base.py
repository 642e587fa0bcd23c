"""The interface of measurement protocols, and their results."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from freqseg.evaluation.protocols.simpson import Discs
from freqseg.images import LabelledMask, Spacing

_UNIT_SYMBOLS = {"mm2": "mm²", "cm2": "cm²", "ml": "mL", "percent": "%"}


@dataclass(frozen=True)
class Quantity:
    name: str
    title: str
    value: float | None
    """None if it is undefined, or requires a calibration that is missing."""
    unit: str = ""
    """"mm", "mm2", "cm2", "ml", "px", "percent", "days", or "" for a count."""

    @property
    def key(self) -> str:
        """The CSV column and JSON key, such as "hc_mm"."""
        return f"{self.name}_{self.unit}" if self.unit else self.name

    @property
    def text(self) -> str:
        """The value for display, such as "175.2 mm" or "20 w 1 d"; a dash if there is none."""
        if self.value is None:
            return "\N{EN DASH}"
        if self.unit == "days":
            return "{} w {} d".format(*divmod(round(self.value), 7))
        is_integer = self.unit in ("", "px") or self.value == 0
        decimal_count = 0 if is_integer else 1 if self.value >= 1 else 3
        symbol = _UNIT_SYMBOLS.get(self.unit, self.unit)
        return f"{self.value:.{decimal_count}f} {symbol}".strip().replace(" %", "%")


@dataclass(frozen=True, eq=False)
class Caliper:
    """A line that shows on the image where a quantity was measured."""

    points: np.ndarray
    """(N, 2): row and column in pixels, with pixel centres at integers."""
    label: str = ""
    """Empty for an auxiliary line, such as a disc."""


@dataclass(frozen=True)
class ClassAnalysis:
    """A protocol's measurements of one class in one frame."""

    class_name: str
    quantities: Sequence[Quantity]
    calipers: Sequence[Caliper] = ()
    message: str = ""
    discs: Discs | None = None

    def get_quantity(self, name: str) -> Quantity:
        return next(quantity for quantity in self.quantities if quantity.name == name)


@dataclass(frozen=True)
class ProtocolFrame:
    """One case as the input of `MeasurementProtocol.summarize_frames`."""

    name: str
    path: Path
    frame: int | None
    analyses: Sequence[ClassAnalysis]
    """Empty if the case has no mask."""
    calibration: str = ""
    sign_off: str = ""
    error: str = ""
    group: str | None = None
    view: str = ""
    """The echo view that the user set: "4CH", "2CH" or ""."""
    phase: str = ""
    """The cardiac phase that the user set: "ED", "ES" or ""."""


@dataclass(frozen=True)
class ProtocolResult:
    """The result for one class of a case, or for an exam."""

    name: str
    class_name: str
    quantities: Sequence[Quantity]
    method: str
    frames: Sequence[ProtocolFrame]
    """The frames from which the quantities were computed."""
    message: str = ""
    details: dict[str, Any] = field(default_factory=dict)
    """Further CSV columns."""
    phase_pairs: Sequence[Sequence[ProtocolFrame]] = ()
    """The ED and the ES frame of each echo view that was used."""

    @property
    def calibration(self) -> str:
        return join_distinct(frame.calibration for frame in self.frames)

    @property
    def sign_off(self) -> str:
        """The frames' common sign-off, or else how many have each."""
        counts = Counter(frame.sign_off for frame in self.frames)
        if len(counts) > 1:
            return "; ".join(f"{count} {text}" for text, count in counts.items())
        return join_distinct(counts)

    def to_row(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "class": self.class_name,
            **{quantity.key: quantity.value for quantity in self.quantities},
            **self.details,
            "method": self.method,
            "calibration": self.calibration,
            "sign_off": self.sign_off,
            "problem": self.message,
        }


class MeasurementProtocol(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    method: ClassVar[str]
    columns: ClassVar[Sequence[str]]
    """The quantity columns that every CSV file has, even if no case is calibrated."""
    has_one_object_per_class: ClassVar[bool] = True
    """Whether further objects are anomalies, so that a report lists objects only if it has some."""

    @abstractmethod
    def analyze_frame(
        self, mask: LabelledMask, class_names: Sequence[str], spacing: Spacing | None
    ) -> list[ClassAnalysis]:
        """Measure one frame. `spacing` is (row_mm, column_mm); without it, lengths are pixels."""

    def summarize_frames(self, frames: Sequence[ProtocolFrame]) -> list[ProtocolResult]:
        """Return the results. By default there is one per class of each frame."""
        return [
            ProtocolResult(
                frame.name, item.class_name, item.quantities, self.method, [frame], item.message
            )
            for frame in frames
            for item in frame.analyses or [ClassAnalysis("", [], message=frame.error or "no mask")]
        ]

    def get_exam_key(self, path: Path) -> Hashable:
        """Return a value that the files of one exam share; None if names do not group files."""
        return None

    def find_related_paths(
        self, path: Path, exam_paths: Set[Path], marked_paths: Set[Path]
    ) -> set[Path]:
        """Return the files whose frames are combined into the results for `path`, if any are.

        `exam_paths` are the study's files with the exam key of `path`, and `marked_paths` those in
        which the user has set a view or a phase.
        """
        return set()

    def select_results(
        self, results: Sequence[ProtocolResult], path: Path, frame: int | None
    ) -> list[ProtocolResult]:
        """Return the results to display with `frame` of `path`."""
        return [
            item for item in results if (item.frames[0].path, item.frames[0].frame) == (path, frame)
        ]


def get_class_name(class_names: Sequence[str], number: int) -> str:
    return class_names[number - 1] if number <= len(class_names) else f"label {number}"


def join_distinct(texts: Iterable[str]) -> str:
    return "; ".join(filter(None, dict.fromkeys(texts)))
