"""Pseudonyms and pixel redaction for data that leaves a study."""

import hmac
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np

from freqseg.errors import FreqsegError
from freqseg.images import probe
from freqseg.study.cases import list_all_cases
from freqseg.study.identifiers import IdentifierDetector, is_dicom_source
from freqseg.study.records import EXPORTABLE_STATUSES, Case
from freqseg.study.storage.database import Study

_REGION_SYNTAX = "a region is LEFT,TOP,RIGHT,BOTTOM in percent, such as 0,0,100,12"


@dataclass(frozen=True)
class RedactionRegion:
    """A rectangle that is set to zero in exported images, in percent of their width and height."""

    left: float
    top: float
    right: float
    bottom: float
    shape: tuple[int, int] | None = None
    """The (height, width) of the images to which it applies; None for all images."""

    def __post_init__(self) -> None:
        if not (0 <= self.left < self.right <= 100 and 0 <= self.top < self.bottom <= 100):
            raise FreqsegError(f"{self}: {_REGION_SYNTAX}")

    def __str__(self) -> str:
        edges = ",".join(f"{edge:.4g}" for edge in (self.left, self.top, self.right, self.bottom))
        return edges + ("@{1}x{0}".format(*self.shape) if self.shape else "")

    @classmethod
    def from_string(cls, text: str) -> Self:
        """Parse "0,0,100,12", or "0,0,100,12@800x600" for images of that width and height."""
        edges, _, size = text.partition("@")
        try:
            left, top, right, bottom = (float(edge.strip(" %")) for edge in edges.split(","))
            width, height = map(int, size.lower().split("x")) if size else (0, 0)
        except ValueError:
            raise FreqsegError(f"{text}: {_REGION_SYNTAX}") from None
        return cls(left, top, right, bottom, (height, width) if size else None)

    def applies_to_shape(self, shape: Sequence[int]) -> bool:
        return self.shape in (None, tuple(shape[:2]))

    def get_slices(self, shape: Sequence[int]) -> tuple[slice, slice]:
        """Return the rows and columns that the rectangle overlaps in an image of `shape`."""
        height, width = shape[:2]
        return (
            slice(math.floor(self.top * height / 100), math.ceil(self.bottom * height / 100)),
            slice(math.floor(self.left * width / 100), math.ceil(self.right * width / 100)),
        )


@dataclass(frozen=True)
class PrivacySettings:
    """Stored in the study under these field names, so that they apply to every later export."""

    pseudonyms: bool = False
    """Whether all file names are pseudonymized, not only the identifying ones."""
    blanks: tuple[RedactionRegion, ...] = ()

    @classmethod
    def from_study(cls, study: Study) -> Self:
        stored = study.settings.privacy
        regions = [
            RedactionRegion(**fields | {"shape": fields["shape"] and tuple(fields["shape"])})
            for fields in stored.get("blanks", [])
        ]
        return cls(stored.get("pseudonyms", False), tuple(regions))

    def save_to_study(self, study: Study) -> None:
        if self != PrivacySettings.from_study(study):  # A read-only study can still be exported.
            study.save_settings(privacy=asdict(self))

    def redacts_case(self, case: Case) -> bool:
        return any(region.applies_to_shape(case.shape or ()) for region in self.blanks)

    def exposes_burned_in_text(self, case: Case) -> bool:
        """Whether the image of `case` declares burnt-in text and no region applies to it."""
        return not self.redacts_case(case) and declares_burned_in_text(case.location.path)


def declares_burned_in_text(path: Path) -> bool:
    try:
        return is_dicom_source(path) and probe(path).has_burned_in_annotation
    except FreqsegError:
        return False  # Its pixels cannot be read either.


def check_no_burned_in_text(path: Path) -> None:
    """Raise if the image at `path` must not be drawn in a figure that has no redaction."""
    if declares_burned_in_text(path):
        raise FreqsegError(
            f"{path}: declares burnt-in text; use Figure… or freqseg figure, which redact it"
        )


def redact_regions(array: np.ndarray, regions: Sequence[RedactionRegion]) -> np.ndarray:
    """Return a copy of `array` with zeros in `regions`, or `array` itself if none applies."""
    regions = [region for region in regions if region.applies_to_shape(array.shape)]
    array = array.copy() if regions else array
    for region in regions:
        array[region.get_slices(array.shape)] = 0
    return array


def compute_pseudonym(secret: str, name: str, digit_count: int = 12) -> str:
    """Return a hexadecimal HMAC of `name`, keyed by the study's `secret`."""
    return hmac.digest(secret.encode(), name.encode(), "sha256").hex()[:digit_count]


def get_case_pseudonym(secret: str, case_id: str) -> str:
    return f"case-{compute_pseudonym(secret, case_id)}"


def list_redaction_preview_cases(study: Study, only_dicom: bool) -> list[Case]:
    """Return the exportable cases: first one per image size, then one per group and per file."""
    cases = [case for case in list_all_cases(study) if case.status in EXPORTABLE_STATUSES]
    if only_dicom:
        cases = list(filter(IdentifierDetector(cases).is_dicom, cases))
    seen_keys: set[object] = set()
    repeat_counts = {}
    for case in cases:
        keys = (case.shape, (case.shape, case.group), case.location.path)
        repeat_counts[case.id] = sum(key in seen_keys for key in keys)
        seen_keys.update(keys)
    return sorted(cases, key=lambda case: repeat_counts[case.id])
