"""Assigning the cases of a study to splits and folds, and storing the result."""

from dataclasses import replace
from typing import Any, get_args

from freqseg.errors import FreqsegError
from freqseg.study.splits.leakage_groups import invalidate_leakage_groups, read_split_members
from freqseg.study.splits.planning import (
    ConflictResolution,
    SplitAssignment,
    SplitMove,
    SplitPlan,
    plan_splits,
)
from freqseg.study.splits.rules import SplitRules, read_split_rules, store_split_rules
from freqseg.study.splits.summary import SplitSummary, summarize_splits
from freqseg.study.storage.database import Study
from freqseg.study.storage.split_tables import clear_splits, store_split_changes

_INITIAL_TRAIN_GROUP_COUNT = 5


def assign_and_store_splits(study: Study) -> dict[str, SplitAssignment]:
    """Return each exportable case's assignment by id. New assignments are stored and permanent.

    Raise if a group is partly in the test set and the user has not resolved the conflict.
    """
    plan = _plan_and_store(study, read_split_rules(study))
    if plan.conflicts:
        first_conflict, *other_conflicts = plan.conflicts
        remainder = f" ({len(other_conflicts)} more conflicts)" if other_conflicts else ""
        raise FreqsegError(
            f"{study.directory}: {first_conflict}{remainder}, and the test set is locked. "
            "Resolve that on the Splits tab, or with freqseg split --resolve train"
        )
    return plan.assignments


def assign_learning_splits(study: Study) -> dict[str, SplitAssignment]:
    """Like `assign_and_store_splits`, but the study's first few groups all go to train.

    Otherwise the second and the third annotated image would be held out.
    """
    rules = read_split_rules(study)
    members = read_split_members(study, rules)
    train_group_ids = {member.leakage_group_id for member in members if member.split == "train"}
    if len(train_group_ids) < _INITIAL_TRAIN_GROUP_COUNT:
        plan = plan_splits(members, replace(rules, val=0, test=0))
        new_group_ids = {member.leakage_group_id for member, _ in plan.changes}
        # Many groups at once, as after an import, are split in the usual proportions.
        if len(train_group_ids | new_group_ids) <= _INITIAL_TRAIN_GROUP_COUNT:
            _plan_and_store(study, replace(rules, val=0, test=0))
    return assign_and_store_splits(study)


def split_study(
    study: Study,
    *,
    resolve: ConflictResolution | None = None,
    start_over: bool = False,
    dry_run: bool = False,
    **rule_changes: Any,
) -> SplitSummary:
    """Assign a split and a fold to every exportable case, and return a summary.

    `rule_changes` are fields of `SplitRules`, which the study stores. `resolve` is the split for
    groups that are partly in the test set. Without it they are returned as `conflicts`, and no
    assignment is stored. `start_over` discards all assignments, including the test set. With
    `dry_run`, neither rules nor assignments are stored.
    """
    if resolve not in (None, *get_args(ConflictResolution)):
        raise FreqsegError(f"resolve must be train or test, got {resolve!r}")
    rules = replace(read_split_rules(study), **rule_changes)
    if dry_run:
        members = read_split_members(study, rules)
        if start_over:
            members = [
                member._replace(split=None, fold=None, contested_split=None) for member in members
            ]
        return summarize_splits(study, members, plan_splits(members, rules, resolve), rules)
    if rule_changes or start_over:
        save_split_rules(study, rules, start_over)
    plan = _plan_and_store(study, rules, resolve)
    return summarize_splits(study, read_split_members(study, rules), plan, rules)


def list_predefined_split_moves(study: Study) -> list[SplitMove]:
    """Return the moves of cases that leave their predefined split to stay with their group."""
    rules = read_split_rules(study)
    plan = plan_splits(read_split_members(study, rules), rules)
    return [move for move in plan.moves if move.leaves_predefined_split]


def save_split_rules(study: Study, rules: SplitRules, start_over: bool = False) -> None:
    """Store `rules` without assigning any case. `start_over` discards all assignments."""
    with study.write_transaction() as connection:
        store_split_rules(connection, rules)
        if start_over:
            clear_splits(connection)
            invalidate_leakage_groups(connection)


def _plan_and_store(
    study: Study, rules: SplitRules, resolution: ConflictResolution | None = None
) -> SplitPlan:
    # Optimistic concurrency: plan again if another process assigned some cases meanwhile.
    while True:
        plan = plan_splits(read_split_members(study, rules), rules, resolution)
        if plan.conflicts or not plan.changes:
            return plan
        changes = [(member, target.split, target.fold) for member, target in plan.changes]
        with study.write_transaction() as connection:
            if store_split_changes(connection, changes):
                return replace(plan, changes=[])
