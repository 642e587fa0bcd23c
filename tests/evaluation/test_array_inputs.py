"""`evaluate` on arrays and on probability maps."""

import numpy as np
import pytest
from PIL import Image
from support.images import create_blob

import freqseg

TRUTH = np.stack([create_blob(seed)[1] for seed in range(3)])
PREDICTED = np.roll(TRUTH, 3, axis=2)


def write_masks(directory, masks):
    directory.mkdir()
    for index, mask in enumerate(masks):
        Image.fromarray(np.uint8(mask)).save(directory / f"{index}.png")
    return directory


def test_arrays_score_like_files(tmp_path):
    directories = (
        write_masks(tmp_path / "a", PREDICTED * 255),
        write_masks(tmp_path / "b", TRUTH * 255),
    )
    expected = freqseg.evaluate(*directories, spacing=0.5).mean
    for predicted in (PREDICTED, list(PREDICTED * 255), PREDICTED[:, None].astype(float)):
        assert freqseg.evaluate(predicted, TRUTH, spacing=0.5).mean == expected
    result = freqseg.evaluate(PREDICTED[0], TRUTH[0], metrics=["dice"])
    assert list(result.mean) == ["dice"]
    assert result.to_json()["cases"][0]["name"] == "0"


def test_probabilities_give_mae_from_arrays_results_and_files(tmp_path):
    levels = np.uint8(np.where(PREDICTED, 204, 51))
    results = [freqseg.Result(plane[None], plane.shape) for plane in levels]
    directories = write_masks(tmp_path / "a", levels), write_masks(tmp_path / "b", TRUTH * 255)
    for result in (
        freqseg.evaluate(levels / 255, TRUTH),
        freqseg.evaluate(results, TRUTH),
        freqseg.evaluate(*directories, probabilities=True),
    ):
        assert result.mean["mae"] == pytest.approx(np.abs(levels / 255 - TRUTH).mean())
        assert result.mean["dice"] == freqseg.evaluate(PREDICTED, TRUTH).mean["dice"]


def test_ignored_pixels_are_not_scored_in_arrays_or_files(tmp_path):
    truth = np.where(PREDICTED != TRUTH, 255, TRUTH)
    directories = write_masks(tmp_path / "a", PREDICTED), write_masks(tmp_path / "b", truth)
    for arguments in ((PREDICTED, truth), directories):
        mean = freqseg.evaluate(*arguments, read_truth_as="ignore-255").mean
        assert (mean["dice"], mean["hd95"]) == (1, 0)


def test_instance_truth_gives_object_scores():
    truth = np.zeros((10, 30), int)
    truth[2:8, 2:10], truth[2:8, 10:14], truth[2:8, 20:28] = 1, 2, 3
    mean = freqseg.evaluate(truth > 0, truth, read_truth_as="instances").mean
    assert (mean["dice"], mean["object_f1"]) == (1, 2 * 2 / 5)


@pytest.mark.parametrize(
    ("predicted", "truth", "message"),
    [
        (PREDICTED[:2], TRUTH, "has 2 masks"),
        (PREDICTED, TRUTH[:, :9], "same"),
        (np.zeros((3, 2, 8, 8)), TRUTH, r"\(N, 1, H, W\)"),
        (PREDICTED * 3 - 0.5 + TRUTH, TRUTH, r"in \[0, 1\]"),
        (PREDICTED, TRUTH * 254 + 1, "255 and lower labels"),
        (PREDICTED, "truth", "both be paths"),
    ],
)
def test_invalid_arrays_raise(predicted, truth, message):
    with pytest.raises(freqseg.FreqsegError, match=message):
        freqseg.evaluate(predicted, truth)
