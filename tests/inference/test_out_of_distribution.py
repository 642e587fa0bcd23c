"""`freqseg segment` reports the out-of-distribution inputs that the GUI flags."""

import numpy as np
from PIL import Image
from support.images import create_blob
from support.videos import write_video

import freqseg
from freqseg.inference import compute_ood_score

STRIPES = np.tile(np.uint8([0] * 8 + [255] * 8)[:, None], (72, 6, 3))


def test_command_names_out_of_distribution_image_also_when_resuming(
    run_command, tiny_model, tmp_path
):
    paths = [tmp_path / "stripes.png", tmp_path / "blob.png"]
    Image.fromarray(STRIPES).save(paths[0])
    Image.fromarray(create_blob(3)[0]).save(paths[1])
    for _ in range(2):
        exit_code, stdout, stderr = run_command(
            "segment", *paths, "--model", tiny_model, "--out", tmp_path / "masks"
        )
        assert exit_code == 0
        assert "1 out of distribution" in stdout
        (line,) = stderr.splitlines()
        assert "stripes.png: the image is out of distribution" in line


def test_stack_reports_its_out_of_distribution_frame_count(tiny_model, tmp_path):
    video, messages = write_video(tmp_path / "v.mp4", [STRIPES] * 3), []
    model = freqseg.load_model(tiny_model)
    freqseg.segment_stack(model, video, tmp_path / "v.zarr", notify=messages.append)
    assert "3 of 3 frames are out of distribution" in messages[0]
    assert compute_ood_score(model.card, STRIPES) == model.segment(STRIPES).ood_score
