"""Pure functions that plan the split and fold of each leakage group."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from freqseg.datasets import (
    SPLIT_NAMES,
    assign_folds,
    assign_groups,
    format_truncated_list,
)
from freqseg.study.records import EXPORTABLE_STATUSES
from freqseg.study.splits.rules import SplitRules
from freqseg.study.storage.split_tables import SplitMember

FOLD_COUNT = 5
ConflictResolution = Literal["train", "test"]


@dataclass(frozen=True)
class SplitAssignment:
    group: str
    """The leakage group. It may name a patient or a file, so exports pseudonymize it."""
    split: str
    fold: int | None
    """None in the test set. The validation cases are in fold 0."""
    evidence: tuple[str, ...] = field(default=(), compare=False)
    """The values of `GroupEvidence` that the group rests on; empty for an ungrouped case."""


class SplitMove(NamedTuple):
    name: str
    source: str
    target: str
    leaves_predefined_split: bool
    """Whether `source` is the dataset's predefined split and not an assignment in this study."""

    def __str__(self) -> str:
        prefix = "predefined " if self.leaves_predefined_split else ""
        return f"{self.name}: {prefix}{self.source} → {self.target}"


@dataclass
class SplitConflict:
    """A leakage group with cases both in the test set and outside it."""

    names_by_split: dict[str, list[str]]
    is_from_merge: bool = False
    """Whether merged copies assigned a case of the group to different splits."""

    def __str__(self) -> str:
        parts = [
            f"{format_truncated_list(names)} ({split})"
            for split, names in self.names_by_split.items()
        ]
        return f"{' and '.join(parts)} belong together" + (
            " (merged copies disagree)" if self.is_from_merge else ""
        )


@dataclass
class SplitPlan:
    assignments: dict[str, SplitAssignment] = field(default_factory=dict)
    """By case id, for the exportable cases that are not in a conflict."""
    changes: list[tuple[SplitMember, SplitAssignment]] = field(default_factory=list)
    """The assignments that differ from the stored ones."""
    moves: list[SplitMove] = field(default_factory=list)
    conflicts: list[SplitConflict] = field(default_factory=list)


@dataclass
class _Group:
    representative: SplitMember
    members: list[SplitMember]
    """The exportable cases, and those that keep an earlier split while they await review."""
    predefined_split: str | None
    split: str = ""
    fold: int | None = None

    @property
    def key(self) -> str:
        """Independent of case ids, so that equal files get equal splits in every study."""
        case = self.representative
        return case.group or f"{case.name} {case.perceptual_hash}"


def plan_splits(
    members: Sequence[SplitMember], rules: SplitRules, resolution: ConflictResolution | None = None
) -> SplitPlan:
    """Keep stored splits and assign new groups. `resolution` is the split for conflicts."""
    plan = SplitPlan()
    groups = []
    for group in _build_groups(members, rules):
        names_by_split = _list_names_by_split(group)
        has_conflict = "test" in names_by_split and len(names_by_split) > 1
        if rules.official == "keep" and group.members[0].predefined_split:
            group.split = group.members[0].predefined_split
        elif not has_conflict or resolution == "train":
            # The split nearest to train, because a model may have been trained on the group.
            group.split = next(iter(names_by_split), group.predefined_split or "")
        elif resolution == "test":
            group.split = "test"
        else:
            is_from_merge = any(member.contested_split for member in group.members)
            plan.conflicts.append(SplitConflict(names_by_split, is_from_merge))
            continue
        groups.append(group)
    _assign_group_splits(groups, rules)
    _assign_group_folds([group for group in groups if group.split != "test"])
    for group in groups:
        _add_group_to_plan(plan, group, rules)
    return plan


def _build_groups(members: Sequence[SplitMember], rules: SplitRules) -> Iterator[_Group]:
    members_by_group_id = defaultdict(list)
    for member in members:
        members_by_group_id[member.leakage_group_id].append(member)
    for group_members in members_by_group_id.values():
        splits = [member.predefined_split for member in group_members if member.predefined_split]
        # The majority's predefined split moves the fewest cases.
        majority_split = None
        if splits and rules.official != "ignore":
            majority_split = max(SPLIT_NAMES, key=splits.count)
        subgroups = defaultdict(list)
        for member in group_members:
            if member.split or member.status in EXPORTABLE_STATUSES:
                fixed_split = member.predefined_split if rules.official == "keep" else None
                subgroups[fixed_split].append(member)
        for fixed_split, subgroup in subgroups.items():
            yield _Group(group_members[0], subgroup, fixed_split or majority_split)


def _list_names_by_split(group: _Group) -> dict[str, list[str]]:
    """Return the case names in each stored split of `group`, in the order of `SPLIT_NAMES`."""
    return {
        split: names
        for split in SPLIT_NAMES
        if (
            names := [
                member.name
                for member in group.members
                if split in (member.split, member.contested_split)
            ]
        )
    }


def _assign_group_splits(groups: Sequence[_Group], rules: SplitRules) -> None:
    size_by_key: Counter[str] = Counter()
    count_by_split: Counter[str] = Counter()
    for group in groups:
        if not group.split:
            size_by_key[group.key] += len(group.members)
        elif not group.predefined_split:
            # Counting a predefined split that has no test set would send every new case to test.
            count_by_split[group.split] += len(group.members)
    split_by_key = assign_groups(size_by_key, count_by_split, rules.percentages)
    for group in groups:
        group.split = group.split or split_by_key[group.key]


def _assign_group_folds(groups: Sequence[_Group]) -> None:
    """Fold 0 is the validation split, so that the first fold equals the train/val split."""
    count_by_fold: Counter[int] = Counter()
    unassigned_keys = []
    for group in groups:
        group.fold = 0 if group.split == "val" else _get_existing_fold(group)
        if group.fold is None:
            unassigned_keys += [group.key] * len(group.members)
        else:
            count_by_fold[group.fold] += len(group.members)
    first_fold = int(any(group.split == "val" for group in groups))
    initial_sizes = [count_by_fold[fold] for fold in range(first_fold, FOLD_COUNT)]
    offsets = assign_folds(unassigned_keys, len(initial_sizes), initial_sizes)
    offset_by_key = dict(zip(unassigned_keys, offsets, strict=True))
    for group in groups:
        if group.fold is None:
            group.fold = first_fold + offset_by_key[group.key]


def _get_existing_fold(group: _Group) -> int | None:
    """Return the group's stored fold, or else the fold that its dataset predefines."""
    members = [member for member in group.members if member.split == group.split] or [
        member
        for member in group.members
        if not member.split and member.predefined_split == group.split
    ]
    return min((member.fold for member in members if member.fold is not None), default=None)


def _add_group_to_plan(plan: SplitPlan, group: _Group, rules: SplitRules) -> None:
    group_name = group.representative.group or group.representative.id
    evidence = {value for member in group.members for value in member.evidence.split()}
    assignment = SplitAssignment(group_name, group.split, group.fold, tuple(sorted(evidence)))
    for member in group.members:
        if member.status in EXPORTABLE_STATUSES:
            plan.assignments[member.id] = assignment
        if (member.split, member.fold) != (group.split, group.fold) or member.contested_split:
            plan.changes.append((member, assignment))
        predefined_split = member.predefined_split if rules.official != "ignore" else None
        if member.split and member.split != group.split:
            plan.moves.append(SplitMove(member.name, member.split, group.split, False))
        elif predefined_split and predefined_split != group.split:
            plan.moves.append(SplitMove(member.name, predefined_split, group.split, True))
