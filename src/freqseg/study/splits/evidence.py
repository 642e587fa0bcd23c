"""Describing what a study's groups rest on, without naming any patient or file."""

from collections import Counter
from collections.abc import Iterable

from freqseg.datasets import GroupEvidence
from freqseg.study.records import EXPORTABLE_STATUSES
from freqseg.study.splits.leakage_groups import read_split_members
from freqseg.study.splits.rules import read_split_rules
from freqseg.study.storage.database import Study
from freqseg.study.storage.split_tables import SplitMember

_DESCRIPTION_BY_EVIDENCE = {
    GroupEvidence.TABLE: "a table",
    GroupEvidence.FILE: "their file (DICOM patient, video, stack or slide)",
    GroupEvidence.PATTERN: "the file name pattern",
    GroupEvidence.NAME: "a patient, video or slide id in their path",
    GroupEvidence.DIRECTORY: "their directory",
    GroupEvidence.DERIVED_NAME: "the name of the image that they were augmented from",
    GroupEvidence.DUPLICATE: "a near-duplicate image",
    GroupEvidence.ADJACENT_FRAME: "similarity to adjacent frames",
}


def describe_group_evidence(study: Study) -> list[str]:
    """Return one sentence for each kind of evidence that groups the exportable cases."""
    return format_group_evidence(read_split_members(study, read_split_rules(study)))


def format_group_evidence(members: Iterable[SplitMember]) -> list[str]:
    counts = Counter(
        evidence
        for member in members
        if member.status in EXPORTABLE_STATUSES
        for evidence in member.evidence.split() or [""]
    )
    lines = [
        f"{counts[evidence]} cases are grouped by {description}."
        for evidence, description in _DESCRIPTION_BY_EVIDENCE.items()
        if counts[evidence]
    ]
    if counts[""]:
        lines.append(f"{counts['']} cases have no known patient, and each is its own group.")
    return lines
