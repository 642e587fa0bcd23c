"""Inter-reader agreement."""

from collections import Counter
from collections.abc import Sequence


def compute_cohen_kappa(first: Sequence[str], second: Sequence[str]) -> float | None:
    """Return Cohen's kappa of two readers' decisions on the same cases.

    Return None where it is undefined: for no cases, or if all decisions are equal.
    """
    case_count = len(first)
    agreement_count = sum(
        first_decision == second_decision
        for first_decision, second_decision in zip(first, second, strict=True)
    )
    second_counts = Counter(second)
    chance_pair_count = sum(second_counts[decision] for decision in first)
    if chance_pair_count == case_count**2:
        return None
    return (agreement_count * case_count - chance_pair_count) / (case_count**2 - chance_pair_count)
