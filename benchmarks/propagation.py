"""Dice and CPU time of propagation over the 24 frames after one keyframe.

A draw is one of a sequence's first five non-empty frames as the keyframe. With --sam, SAM 2.1
tiny's tracker runs on the first draw, which takes a quarter of an hour unless it is cached.
"""

import argparse
import time
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

import freqseg
from freqseg.correction import carry
from freqseg.metrics import compute_dice

FRAME_COUNT = 24
TEST_SEQUENCES = ("seq03", "seq06")
# (sequence, first frame, stop, remainder). Most sequences were numbered in text order, which puts
# a frame from elsewhere at every index that leaves `remainder` when divided by 11.
DEVELOPMENT_CLIPS = (
    ("seq02", 0, 21, None),
    ("seq02", 36, 60, None),
    ("seq05", 29, 50, 6),
    ("seq08", 22, 44, None),
    ("seq09", 3, 20, None),
    ("seq09", 30, 51, None),
    ("seq14", 35, 56, 6),
    ("seq15", 29, 46, 6),
    ("seq16", 7, 28, 1),
    ("seq17", 10, 31, 2),
    ("seq18", 14, 35, 2),
    ("seq19", 3, 24, 2),
    ("seq22", 7, 28, 8),
)


def read_polypgen_frames(directory, name, indices):
    """Return the frames and masks at `indices`, without the empty ones at the start."""
    pairs = [pair for pair in freqseg.pair_images(directory) if pair.image.name.startswith(name)]
    frames, masks = [], []
    for pair in (pair for index, pair in enumerate(pairs) if index in indices):
        mask = freqseg.read_mask(pair.mask, read_as="binary").labels
        if frames or mask.any():
            frames.append(freqseg.read_image(pair.image).pixels)
            masks.append(mask)
    return frames, masks


def read_camus_sequence(directory):
    """Return the frames and the masks of the left ventricle's cavity."""
    path = next(directory.rglob("*_half_sequence.nii.gz"))
    mask_path = path.with_name(path.name.replace(".nii", "_gt.nii"))
    indices = range(freqseg.probe(path).frames)
    masks = [freqseg.read_mask(mask_path, frame=index).labels == 1 for index in indices]
    return [freqseg.read_image(path, index).pixels for index in indices], masks


def iterate_sequences(arguments):
    """Yield (name, frames, masks, model name)."""
    if arguments.development:
        for name, start, stop, remainder in DEVELOPMENT_CLIPS:
            indices = [index for index in range(start, stop) if index % 11 != remainder]
            clip = read_polypgen_frames(arguments.polypgen, name, indices)
            yield f"{name}-{start}", *clip, "fbnet-polyp"
    else:
        for name in TEST_SEQUENCES:
            yield name, *read_polypgen_frames(arguments.polypgen, name, range(100)), "fbnet-polyp"
        yield "CAMUS", *read_camus_sequence(arguments.camus), "fbnet-cardiac"


def copy_mask(frames, mask):
    return [mask] * len(frames)


def repeat_carry(frames, mask):
    masks = [mask]
    for frame, next_frame in pairwise(frames):
        masks.append(carry(masks[-1], frame, next_frame))
    return masks


def segment_frames(model, frames, mask):
    return [mask, *(model.segment(frame).mask == 1 for frame in frames[1:])]


def propagate_mask(model, frames, mask):
    return freqseg.propagate(frames, {0: mask}, model).masks


def compute_mean_dice(masks, true_masks):
    pairs = zip(masks[1:], true_masks[1:], strict=True)
    return np.mean([compute_dice(mask > 0, true_mask > 0) for mask, true_mask in pairs])


def score_method(track_mask, frames, masks, windows):
    """Return the Dice of each of `windows`, and the CPU seconds per frame, setup included."""
    track_mask(frames[:2], masks[0])  # Loads the networks.
    scores, seconds, frame_count = [], 0, 0
    for window in windows:
        start = time.process_time()
        tracked_masks = track_mask(frames[window], masks[window.start])
        seconds += time.process_time() - start
        frame_count += len(tracked_masks) - 1
        scores.append(compute_mean_dice(tracked_masks, masks[window]))
    return scores, seconds / frame_count


def load_sam_result(cache_directory, name, frames, mask):
    """Return SAM's masks and CPU seconds by frame, which are computed once per sequence."""
    path = cache_directory / f"{name}.npz"
    if not path.exists():
        from sam_tracker import track_with_sam

        masks, seconds = track_with_sam(frames, mask)
        cache_directory.mkdir(parents=True, exist_ok=True)
        np.savez_compressed(path, masks=masks, seconds=seconds)
    with np.load(path) as arrays:
        return arrays["masks"], arrays["seconds"]


def score_sequence(name, frames, masks, model_name, arguments):
    keyframes = [index for index, mask in enumerate(masks) if mask.any()][: arguments.draws]
    windows = [slice(keyframe, keyframe + FRAME_COUNT + 1) for keyframe in keyframes]
    print(f"{name}: {len(frames[windows[0]]) - 1} frames of shape {frames[0].shape}")
    sam_seconds = None
    if arguments.sam:
        sam_masks, seconds = load_sam_result(arguments.sam, name, frames[windows[0]], masks[0])
        sam_dice, sam_seconds = compute_mean_dice(sam_masks, masks[windows[0]]), seconds[1:].mean()
        print(f"  SAM 2.1 tiny: first draw {sam_dice:.3f}, {sam_seconds:.1f} core-s per frame")
    model = freqseg.load_model(model_name)
    methods = {
        "Copying the mask": copy_mask,
        "Repeated carry": repeat_carry,
        f"{model.card.identity} alone": partial(segment_frames, model),
        "Propagation without a model": partial(propagate_mask, None),
        "Propagation with the model": partial(propagate_mask, model),
    }
    for title, track_mask in methods.items():
        scores, seconds = score_method(track_mask, frames, masks, windows)
        has_ratio = sam_seconds and track_mask is not copy_mask
        print(
            f"  {title}: Dice {np.mean(scores):.3f} ({min(scores):.3f} to {max(scores):.3f}), "
            f"first draw {scores[0]:.3f}, {1000 * seconds:.0f} core-ms per frame"
            + (f", {sam_seconds / seconds:.0f}x less than SAM" if has_ratio else ""),
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("polypgen", type=Path, help="PolypGen's images/ and masks/")
    parser.add_argument("camus", type=Path, help="a directory with a CAMUS half sequence")
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--development", action="store_true", help="PolypGen's tuning clips")
    parser.add_argument("--sam", type=Path, help="a directory that caches SAM's masks and times")
    arguments = parser.parse_args()
    for sequence in iterate_sequences(arguments):
        score_sequence(*sequence, arguments)


if __name__ == "__main__":
    main()
