"""A summary of a study's splits for display: sizes, class balance, moves and duplicates."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from freqseg.datasets import SPLIT_NAMES, GroupEvidence, assign_folds
from freqseg.errors import FreqsegError
from freqseg.study.review.revisions import load_labelled_mask
from freqseg.study.splits.evidence import format_group_evidence
from freqseg.study.splits.planning import SplitAssignment, SplitConflict, SplitMove, SplitPlan
from freqseg.study.splits.rules import SplitRules
from freqseg.study.storage.database import Study
from freqseg.study.storage.revision_table import fetch_head_revisions
from freqseg.study.storage.split_tables import SplitMember, fetch_case_links

_NO_LESION_TITLE = "no lesion"


@dataclass(frozen=True)
class SplitSummary:
    rules: SplitRules
    placements: dict[str, SplitAssignment]
    """By case id."""
    names: dict[str, str]
    """The name of every case, by id."""
    table: list[tuple[str, list[int]]]
    """(title, counts in train, val and test) for cases, groups, each class and empty masks."""
    moves: list[SplitMove]
    conflicts: list[SplitConflict]
    copies: list[tuple[str, str]]
    """The case ids of near-duplicate pairs."""
    adjacent_frame_count: int
    """The number of cases that were joined to an adjacent frame."""
    proposed_count: int
    """The number of `placements` that are not stored yet."""
    has_predefined_split: bool
    warnings: list[str]
    evidence: list[str]
    """One sentence for each kind of evidence that the groups rest on."""

    def format_messages(self) -> list[str]:
        predefined_count = sum(move.leaves_predefined_split for move in self.moves)
        count_by_message = {
            "cases leave their predefined split to stay with their group": predefined_count,
            "cases change split to stay with their group": len(self.moves) - predefined_count,
        }
        moves = [f"{count} {message}." for message, count in count_by_message.items() if count]
        return [*self.evidence, *moves]

    def format_details(self) -> list[str]:
        """Return one line for each move and each near-duplicate pair."""
        duplicate_lines = [
            f"{self.names[second_id]} is a copy of {self.names[first_id]}"
            for first_id, second_id in self.copies
        ]
        return [*map(str, self.moves), *duplicate_lines]

    def build_rows(self, fold_count: int | None = None) -> list[dict[str, object]]:
        """Return one table row per assigned case. `fold_count` reassigns the folds by group."""
        fold_by_group = {} if fold_count is None else self._reassign_folds(fold_count)
        return [
            {
                "name": self.names[case_id],
                "group": assignment.group,
                "split": assignment.split,
                "fold": None
                if assignment.split == "test"
                else fold_by_group.get(assignment.group, assignment.fold),
            }
            for case_id, assignment in self.placements.items()
        ]

    def _reassign_folds(self, fold_count: int) -> dict[str, int]:
        groups = [
            assignment.group
            for assignment in self.placements.values()
            if assignment.split != "test"
        ]
        group_count = len(set(groups))
        if not 2 <= fold_count <= group_count:
            raise FreqsegError(
                f"The fold count must be from 2 to {group_count}, the number of groups outside "
                f"the test set, got {fold_count}"
            )
        return dict(zip(groups, assign_folds(groups, fold_count), strict=True))

    def __str__(self) -> str:
        width = max(len(title) for title, _ in self.table)
        lines = [
            title.ljust(width) + "".join(f"{cell:>8}" for cell in cells)
            for title, cells in [("", SPLIT_NAMES), *self.table]
        ]
        return "\n".join([*lines, *self.format_messages(), *self.warnings])


def summarize_splits(
    study: Study, members: Sequence[SplitMember], plan: SplitPlan, rules: SplitRules
) -> SplitSummary:
    assignments = plan.assignments
    names = {member.id: member.name for member in members}
    with study.read_transaction() as connection:
        links = fetch_case_links(connection)
    links = [link for link in links if link.first in names and link.second in names]
    adjacent_ids = {
        case_id for link in links if link.kind != GroupEvidence.DUPLICATE for case_id in link[:2]
    }
    group_splits = {(assignment.group, assignment.split) for assignment in assignments.values()}
    counts = [
        ("cases", Counter(assignment.split for assignment in assignments.values())),
        ("groups", Counter(split for _, split in group_splits)),
        *_count_cases_by_class(study, assignments),
    ]
    has_predefined_split = any(member.predefined_split for member in members)
    return SplitSummary(
        rules=rules,
        placements=assignments,
        names=names,
        table=[(title, [counter[split] for split in SPLIT_NAMES]) for title, counter in counts],
        moves=plan.moves,
        conflicts=plan.conflicts,
        copies=[
            (link.first, link.second) for link in links if link.kind == GroupEvidence.DUPLICATE
        ],
        adjacent_frame_count=len(adjacent_ids),
        proposed_count=sum(member.split != target.split for member, target in plan.changes),
        has_predefined_split=has_predefined_split,
        warnings=_list_warnings(group_splits, rules, has_predefined_split) if assignments else [],
        evidence=format_group_evidence(members),
    )


def _list_warnings(
    group_splits: set[tuple[str, str]], rules: SplitRules, has_predefined_split: bool
) -> list[str]:
    warnings = []
    split_count_by_group = Counter(group for group, _ in group_splits)
    if divided_count := sum(count > 1 for count in split_count_by_group.values()):
        warnings.append(
            f"The predefined split divides {divided_count} groups, so its scores will be too high."
        )
    if not rules.duplicates:
        warnings.append("Near-duplicate images may be in different splits.")
    used_splits = {split for _, split in group_splits}
    empty_splits = [
        split
        for split, percentage in rules.percentages.items()
        if percentage and split not in used_splits
    ]
    if empty_splits:
        is_predefined = has_predefined_split and rules.official != "ignore"
        cause = "the predefined split leaves none" if is_predefined else "there are too few groups"
        warnings.append(f"No case is in {' or '.join(empty_splits)}: {cause}.")
    return warnings


def _count_cases_by_class(
    study: Study, assignments: Mapping[str, SplitAssignment]
) -> list[tuple[str, Counter[str]]]:
    """Return the case count by split for each class, and last for empty masks."""
    classes = study.classes
    with study.read_transaction() as connection:
        heads = fetch_head_revisions(connection)
    counters: list[Counter[str]] = [Counter() for _ in range(len(classes) + 1)]
    for head in heads:
        if head.case_id not in assignments:
            continue
        labels = {head.max_class} if head.max_class <= 1 else _read_present_classes(study, head.id)
        for label in labels:
            if label < len(counters):
                counters[label][assignments[head.case_id].split] += 1
    return [*zip(classes, counters[1:], strict=True), (_NO_LESION_TITLE, counters[0])]


@lru_cache(maxsize=2**16)
def _read_present_classes(study: Study, revision_id: str) -> set[int]:
    return set(load_labelled_mask(study, revision_id).list_objects().values())
