"""The result of an import."""

from collections import Counter
from dataclasses import dataclass, field

_MAX_SHORT_SUMMARY_LINES = 4


@dataclass
class ImportResult:
    case_count: int = 0
    """The number of cases that the input covers, including those that already existed."""
    mask_count: int = 0
    """The number of new revisions."""
    conversions: Counter[str] = field(default_factory=Counter)
    """The number of masks, by description of how they were converted or why they were skipped."""
    messages: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    """One line for each file that failed to import."""
    skipped: list[str] = field(default_factory=list)
    """One line for each other file that is neither a case nor its mask."""

    def format_summary(self) -> list[str]:
        return [
            f"{self.case_count} cases, {self.mask_count} new masks.",
            *(f"{count} masks: {text}." for text, count in self.conversions.most_common()),
            *self.messages,
            *(f"Skipped {line}" for line in self.skipped),
        ]

    def __str__(self) -> str:
        lines = self.format_summary()[:_MAX_SHORT_SUMMARY_LINES]
        if self.errors:
            lines.append(f"{len(self.errors)} failed; {self.errors[0]}")
        return " ".join(lines)
