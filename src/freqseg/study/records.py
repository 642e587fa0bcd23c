"""Immutable records of a study: cases, revisions and decisions."""

import hashlib
import json
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from freqseg.images import LabelledMask, ReadAs, Region, find_series_stack, locate_slice
from freqseg.study.revision_origin import RevisionOrigin

Reading = Literal[1, 2]
"""1 is the case's primary mask and decision; 2 is a second reader's, made blind."""
READINGS: tuple[Reading, ...] = (1, 2)


class Status(StrEnum):
    WAITING = "waiting"
    APPROVED = "approved"
    NO_LESION = "no lesion"
    NEEDS_CORRECTION = "needs correction"
    UNREADABLE = "unreadable"
    REFERENCE = "reference"
    DISPUTED = "disputed"


SIGNED_OFF_STATUSES = (Status.APPROVED, Status.NO_LESION)
EXPORTABLE_STATUSES = (*SIGNED_OFF_STATUSES, Status.REFERENCE)
VERDICTS = (*SIGNED_OFF_STATUSES, Status.NEEDS_CORRECTION, Status.UNREADABLE)

# Values of decisions.verdict that set no status.
WITHDRAWN_VERDICT = "withdrawn"
COMMENT_VERDICT = "comment"

MAX_REGION_SIDE = 8192
"""The limit on a slide region that is one case, in pixels."""
DEFAULT_CLASS_NAME = "object"
"""The only class of a study until a model, a dataset or the user names one."""
UNASSESSED_CERTAINTY = 2
"""Sorts a case without an uncertainty estimate after all others."""


class RevisionKind(StrEnum):
    PREDICTION = "prediction"
    EDIT = "edit"
    IMPORT = "import"


def can_prediction_replace(mask_kind: str | None, status: Status) -> bool:
    """Return whether a prediction may replace a mask without the user's confirmation.

    `mask_kind` is the `RevisionKind` of the current mask, or None if there is no mask.
    """
    return mask_kind in (None, RevisionKind.PREDICTION) and status == Status.WAITING


def generate_id() -> str:
    return uuid.uuid4().hex


def get_timestamp() -> str:
    """Return the current UTC time in ISO 8601. Timestamps sort chronologically as text."""
    return datetime.now(UTC).isoformat(timespec="microseconds")


def format_local_time(timestamp: str) -> str:
    return datetime.fromisoformat(timestamp).astimezone().strftime("%Y-%m-%d %H:%M")


def compute_pixel_digest(array: np.ndarray) -> str:
    """Return the hexadecimal SHA-256 of the shape and the values of `array`."""
    digest = hashlib.sha256(repr(array.shape).encode())
    digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def encode_object_classes(mask: LabelledMask) -> str | None:
    """Return canonical JSON of the objects whose class is not 1; None for a semantic mask."""
    if mask.object_classes is None:
        return None
    if set(mask.object_classes.values()) <= {1}:
        return "{}"
    entries = {label: number for label, number in mask.list_objects().items() if number != 1}
    return json.dumps(entries, separators=(",", ":"))


def compute_mask_digest(mask: LabelledMask) -> str:
    """Return the digest of the labels, combined with the object classes if any is not 1."""
    digest, object_classes = compute_pixel_digest(mask.labels), encode_object_classes(mask)
    if object_classes in (None, "{}"):
        return digest
    return hashlib.sha256(f"{digest}{object_classes}".encode()).hexdigest()


@dataclass(frozen=True)
class ImageLocation:
    """The source of a case's pixels: a file, one `frame` of a stack, or a `region` of a slide."""

    path: Path
    frame: int | None = None
    region: Region | None = None

    def resolve_file(self) -> ImageLocation:
        """Return the location that a study stores: for a frame of a DICOM series, its file."""
        series = None if self.frame is None else find_series_stack(self.path)
        if series is None or self.frame not in range(len(series.paths)):
            return self
        return ImageLocation(series.paths[self.frame or 0])

    def find_stack_location(self) -> ImageLocation | None:
        """Return the stack and the frame of this image; None if it belongs to no stack."""
        if self.frame is not None:
            return self
        position = None if self.region else locate_slice(self.path)
        return ImageLocation(*position) if position else None


@dataclass(frozen=True)
class Case:
    id: str
    name: str
    sort_key: str
    location: ImageLocation
    shape: tuple[int, int] | None
    """(H, W). None, like `source_digest` and `perceptual_hash`, until the image is first read."""
    source_digest: str | None
    perceptual_hash: str | None
    group: str | None
    has_explicit_group: bool
    """Whether `group` comes from a table and not from the image file."""
    split: str | None
    spacing: tuple[float, float] | None
    """(row_mm, column_mm)."""
    spacing_source: str
    heads: dict[int, str | None]
    """The id of the current revision, by reading."""
    statuses: dict[int, Status]
    has_conflict: bool
    """Whether concurrent saves or a merge left two masks that no decision has resolved."""
    mask_kind: str | None
    comment: str
    assessed_by: str
    """The identity of the model that `certainty` comes from."""
    certainty: float
    """The uncertainty order's key: 1 - uncertainty, minus 1 if out of distribution."""
    is_out_of_distribution: bool
    equivalent_digest: str | None = None
    """The digest of the same image, if its 8-bit conversion has changed since `source_digest`."""

    def has_pixel_digest(self, digest: str | None) -> bool:
        """Return whether `digest` is the digest of this case's image."""
        return digest is not None and digest in (self.source_digest, self.equivalent_digest)

    @cached_property
    def stack_location(self) -> ImageLocation | None:
        """The stack and the frame. For a slice of a DICOM series, `location` is its own file."""
        return self.location.find_stack_location()

    @property
    def stack_frame(self) -> int | None:
        return self.stack_location.frame if self.stack_location else None

    @property
    def stack_path(self) -> Path:
        """The path of the stack; the case's own file if it belongs to none."""
        return (self.stack_location or self.location).path

    @property
    def status(self) -> Status:
        return self.statuses[1]

    @property
    def is_mask_replaceable(self) -> bool:
        return can_prediction_replace(self.mask_kind, self.status)


@dataclass(frozen=True)
class Revision:
    """The metadata of one state of a mask. Field names are columns of the `revisions` table."""

    id: str
    case_id: str
    reading: Reading
    parent: str | None
    kind: str
    author: str
    tool: str
    model: str
    """The identity of the model whose prediction this is or derives from; empty if none."""
    threshold: float | None
    created: str
    height: int
    width: int
    highest: int
    """The maximum label other than `IGNORE_LABEL`; 0 for an empty mask."""
    digest: str
    max_class: int = 0
    source_digest: str | None = None
    """The digest of the image that the mask was made for; None if format 1 did not record it."""
    read_as: ReadAs | None = None
    """The option with which the mask was imported."""

    @property
    def origin(self) -> RevisionOrigin:
        if self.kind == RevisionKind.IMPORT:  # Its `tool` starts with a file name.
            return RevisionOrigin.OTHER
        return RevisionOrigin.from_tool(self.tool)


@dataclass(frozen=True)
class Decision:
    """A verdict, withdrawal or comment. Field names are columns of the `decisions` table."""

    id: str
    case_id: str
    reading: Reading
    turn: int
    """A per-case sequence number, which orders decisions independently of clocks."""
    verdict: str
    revision_id: str | None
    source_digest: str | None
    reviewer: str
    comment: str
    adjudicates: str | None
    """The id of the second reader's decision that this one adjudicates."""
    created: str


class CaseOrder(StrEnum):
    NAME = "name"
    UNCERTAINTY = "doubt"


@dataclass(frozen=True)
class CaseQuery:
    """A filter and an order for listing cases."""

    order: CaseOrder = CaseOrder.NAME
    status: Status | None = None
    out_of_distribution_only: bool = False
    search_text: str = ""
    """A case-insensitive substring of the name or the comment."""
    reading: Reading = 1
    not_assessed_by: str = ""
    """Excludes the cases that the model with this identity has assessed."""
