import numpy as np
import pytest

from freqseg.comparison.report import select_example_cases
from freqseg.comparison.results import ComparedCase, ComparisonResult
from freqseg.metrics import METRICS


def create_comparison(values, groups, metric="dice"):
    cases = [ComparedCase(str(index), str(group), 0) for index, group in enumerate(groups)]
    for model, scores in values.items():
        for case, score in zip(cases, scores, strict=True):
            case.scores[model, "unchanged", "all"] = dict.fromkeys(METRICS, score)
    return ComparisonResult("data", list(values), metric, "px", cases, [], [], [])


def test_paired_tests_count_groups_not_frames():
    base = np.random.default_rng(0).uniform(0.5, 0.8, 60)
    gain = np.linspace(0.01, 0.1, 60)
    values = {"base": base, "better": base + gain, "same": base}
    better_test, tied_test = create_comparison(values, np.arange(60) // 15).tests[:2]
    # Four videos all favour one model by chance in 2 of 16 cases; Holm doubles that.
    assert (better_test["wilcoxon_p"], better_test["wilcoxon_holm_p"]) == pytest.approx(
        (0.125, 0.25)
    )
    assert better_test["difference"] == pytest.approx(0.055)
    assert (
        better_test["rank_biserial"],
        better_test["win_rate"],
        tied_test["wilcoxon_holm_p"],
    ) == (1, 1, 1)
    independent_tests = create_comparison(values, range(60)).tests
    assert independent_tests[0]["wilcoxon_holm_p"] < 1e-6
    assert next(row for row in independent_tests if row["metric"] == "hd95")["win_rate"] == 0


def test_one_group_gives_neither_interval_nor_test():
    comparison = create_comparison({"a": [0.2, 0.4], "b": [0.5, 0.6]}, ["video"] * 2)
    assert comparison.tests == []
    assert comparison.mean("a", "dice")["low"] is None


@pytest.mark.parametrize(("metric", "best", "worst"), [("dice", 4, 0), ("hd95", 0, 4)])
def test_example_cases_include_best_median_and_worst(metric, best, worst):
    values = {"a": [0.1, 0.3, 0.5, 0.7, 0.9], "b": [0.1, 0.3, 0.5, 0.7, 0.9]}
    reasons = select_example_cases(create_comparison(values, range(5), metric))
    assert (reasons[best], reasons[2], reasons[worst]) == ("best", "median", "worst")
