"""The user's options for splitting a study."""

import math
from dataclasses import asdict, dataclass
from typing import Literal, get_args

from freqseg.datasets import DEFAULT_SPLIT_FRACTIONS, compile_group_pattern
from freqseg.errors import FreqsegError
from freqseg.study.records import get_timestamp
from freqseg.study.storage.connection import Connection
from freqseg.study.storage.database import Study
from freqseg.study.storage.settings_table import fetch_settings, store_settings

PredefinedSplitPolicy = Literal["groups", "keep", "ignore"]


@dataclass(frozen=True)
class SplitRules:
    """Field names are stored keys, and keyword arguments of `split_study`."""

    val: float = 100 * DEFAULT_SPLIT_FRACTIONS["val"]
    test: float = 100 * DEFAULT_SPLIT_FRACTIONS["test"]
    """Percentages of the unassigned cases. With `test=0`, no new group enters the test set."""
    pattern: str = ""
    """A pattern that extracts the group from a file name, such as "{group}_*"."""
    duplicates: bool = True
    """Whether near-duplicates and adjacent frames join their groups."""
    official: PredefinedSplitPolicy = "groups"
    """Whether a predefined split applies unless it divides a group, always, or never."""
    directories: bool = True
    """Whether a directory that appears to hold one patient's files is a group."""

    def __post_init__(self) -> None:
        total = self.val + self.test
        if min(self.val, self.test) < 0 or math.isnan(total) or total >= 100:
            raise FreqsegError(
                "val and test must be >= 0% and together under 100%, "
                f"got val={self.val:g} and test={self.test:g}"
            )
        if self.official not in get_args(PredefinedSplitPolicy):
            choices = ", ".join(get_args(PredefinedSplitPolicy))
            raise FreqsegError(f"official must be one of {choices}, got {self.official!r}")
        if self.pattern:
            compile_group_pattern(self.pattern)

    @property
    def percentages(self) -> dict[str, float]:
        return {"train": 100 - self.val - self.test, "val": self.val, "test": self.test}


def read_split_rules(study: Study) -> SplitRules:
    return SplitRules(**study.settings.split_rules["rules"])


def store_split_rules(connection: Connection, rules: SplitRules) -> None:
    store_settings(connection, split_rules={"chosen": get_timestamp(), "rules": asdict(rules)})


def merge_split_rules(target: Connection, source: Connection) -> None:
    """Take a copy's rules if they are newer, and from a separate study only a missing `pattern`."""
    target_settings, source_settings = fetch_settings(target), fetch_settings(source)
    target_entry, source_entry = target_settings.split_rules, source_settings.split_rules
    pattern = source_entry["rules"].get("pattern")
    if target_settings.id == source_settings.id:
        if source_entry["chosen"] > target_entry["chosen"]:
            store_settings(target, split_rules=source_entry)
    elif pattern and not target_entry["rules"].get("pattern"):
        store_split_rules(target, SplitRules(**target_entry["rules"] | {"pattern": pattern}))
