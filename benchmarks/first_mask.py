"""The time from pixels to mask with fbnet-polyp, against SAM 2.1 tiny's image embedding.

Usage: python benchmarks/first_mask.py   (downloads SAM once; needs the "benchmarks" extra)
"""

import cv2
import torch
from sam import Sam
from skimage.data import immunohistochemistry
from timing import measure_median_seconds

import freqseg


def main() -> None:
    # Neither network's time depends on the image content.
    frame = cv2.resize(immunohistochemistry(), (1920, 1072))
    model = freqseg.load_model("fbnet-polyp")
    print(f"On {model.device}, {torch.get_num_threads()} threads")
    sam_seconds = Sam(model.device).measure_embedding_seconds(frame)
    large_frame = cv2.resize(frame, (4000, 3000))
    for title, image in (
        ("1920 x 1072", frame),
        ("384 x 288", frame[:288, :384]),
        ("12 MP", large_frame),
    ):
        model_seconds = measure_median_seconds(
            lambda image=image: model.segment(image).mask, 20, warmup_count=3
        )
        ratios = ", ".join(
            f"{seconds / model_seconds:.0f}x {precision}"
            for precision, seconds in sam_seconds.items()
        )
        print(
            f"fbnet-polyp, {title} to its mask: {model_seconds * 1000:.1f} ms; "
            f"speed-up over SAM: {ratios}"
        )


if __name__ == "__main__":
    main()
