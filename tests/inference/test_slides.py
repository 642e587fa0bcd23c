from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from support.videos import create_tissue_image, write_slide

from freqseg.errors import FreqsegError
from freqseg.images import open_label_levels, read_image
from freqseg.images.label_store import write_region
from freqseg.inference import Model, load_model, slides
from freqseg.inference.result import Result
from freqseg.inference.slides import segment_slide
from freqseg.metrics import compute_dice
from freqseg.models import Preprocessing
from freqseg.progress import Cancelled


@pytest.fixture(scope="module")
def model(tiny_model):
    return load_model(tiny_model, "cpu")


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(slides, "_BLOCK_SIZE", 128)


def copy_with_scale(model, size, microns):
    """The copy has no extra views, since their sizes would not follow `size`."""
    changes = {
        "preprocessing": Preprocessing(size=size, microns_per_pixel=microns),
        "outputs": model.card.outputs.model_copy(update={"extra_views": ()}),
    }
    return Model(model.card.model_copy(update=changes), model.get_torch_network())


@pytest.fixture
def pointwise_model(model):
    """A fake model whose probability is the red channel, so the expected mask is exact."""
    tile_shapes = []

    def segment(tiles, crop):
        assert crop.is_whole_image
        tile_shapes.extend(tile.shape for tile in tiles)
        return [Result(tile[None, ..., 0], tile.shape[:2]) for tile in tiles]

    return SimpleNamespace(
        card=copy_with_scale(model, 64, 1).card,
        segment=segment,
        batch_size=4,
        tile_shapes=tile_shapes,
    )


def read_stored_mask(output_path):
    return open_label_levels(output_path)[0][:]


@pytest.mark.parametrize(
    ("shape", "downsampling"), [((530, 700), 1), ((40, 600), 1), ((600, 1100), 2)]
)
def test_tiles_and_blocks_have_no_seams(pointwise_model, tmp_path, shape, downsampling):
    pixels = create_tissue_image(shape)[0]
    slide = write_slide(tmp_path / "s.tif", pixels, microns=1 / downsampling)
    red = cv2.resize(
        pixels[..., 0], None, fx=1 / downsampling, fy=1 / downsampling, interpolation=cv2.INTER_AREA
    )
    expected = cv2.resize(red.astype(np.float32), shape[::-1]) > 127.5
    assert np.array_equal(
        read_stored_mask(segment_slide(pointwise_model, slide, tmp_path / "o.zarr")), expected
    )
    assert set(pointwise_model.tile_shapes) == {(64, 64, 3)}


def test_network_segments_objects_across_tiles(model, tmp_path):
    pixels, truth = create_tissue_image((384, 384), radius=28)
    slide = write_slide(tmp_path / "s.tif", pixels, microns=0.5)
    tiled_mask = (
        read_stored_mask(segment_slide(copy_with_scale(model, 64, 1), slide, tmp_path / "o.zarr"))
        > 0
    )
    assert compute_dice(tiled_mask, truth) > 0.85


def test_tiled_and_untiled_gland_masks_agree(public_data, tmp_path):
    model = copy_with_scale(load_model("fbnet-gland", "cpu"), 256, 1.54)
    image_paths = sorted((public_data / "glas" / "images").iterdir())
    images = [
        image
        for image in (read_image(image_path).pixels for image_path in image_paths[:12])
        if len(image) == 345
    ]
    pixels = np.vstack([np.hstack(images[:2]), np.hstack(images[2:4])])[:630, :630]
    microns = model.card.preprocessing.microns_per_pixel * 384 / 630
    slide = write_slide(tmp_path / "s.tif", pixels, microns)
    tiled_mask = read_stored_mask(segment_slide(model, slide, tmp_path / "o.zarr")) > 0
    assert tiled_mask.mean() > 0.1
    assert compute_dice(tiled_mask, copy_with_scale(model, 384, 1).segment(pixels).mask > 0) >= 0.98


def test_background_tiles_are_skipped_and_region_matches_full_slide(pointwise_model, tmp_path):
    pixels = np.random.default_rng(0).integers(232, 244, (1100, 1100, 3), np.uint8)
    pixels[450:600, 450:600] = create_tissue_image((150, 150))[0]
    slide = write_slide(tmp_path / "s.tif", pixels, microns=1)
    full_mask = read_stored_mask(segment_slide(pointwise_model, slide, tmp_path / "whole.zarr"))
    assert len(pointwise_model.tile_shapes) < 100
    assert not full_mask[:380].any()
    region_mask = read_stored_mask(
        segment_slide(pointwise_model, slide, tmp_path / "part.zarr", (470, 490, 77, 99))
    )
    assert np.array_equal(region_mask[470:547, 490:589], full_mask[470:547, 490:589])
    assert region_mask.sum() == region_mask[470:547, 490:589].sum() > 0


def test_cancelled_slide_resumes_and_edited_store_is_not_replaced(pointwise_model, tmp_path):
    pixels = create_tissue_image((200, 1100))[0]
    slide, output_path = write_slide(tmp_path / "s.tif", pixels, microns=1), tmp_path / "o.zarr"
    with pytest.raises(Cancelled):
        segment_slide(
            pointwise_model,
            slide,
            output_path,
            cancelled=lambda: len(pointwise_model.tile_shapes) > 130,
        )
    progress_reports = []
    segment_slide(
        pointwise_model,
        slide,
        output_path,
        progress=lambda *counts: progress_reports.append(counts),
    )
    assert progress_reports == [(1, 3), (2, 3), (3, 3)]
    assert np.array_equal(read_stored_mask(output_path), pixels[..., 0] > 127)
    write_region(output_path, 0, 0, np.full((5, 5), 2))
    with pytest.raises(FreqsegError, match="has been edited"):
        segment_slide(pointwise_model, slide, output_path, threshold=0.7, replace=True)
    assert read_stored_mask(output_path)[0, 0] == 2


def test_missing_spacing_is_reported_and_can_be_overridden(pointwise_model, tmp_path):
    slide, messages = (
        write_slide(tmp_path / "s.tif", create_tissue_image((128, 128))[0], microns=None),
        [],
    )
    segment_slide(
        pointwise_model, slide, tmp_path / "a.zarr", microns_per_pixel=0.5, notify=messages.append
    )
    assert (len(pointwise_model.tile_shapes), messages) == (1, [])
    segment_slide(pointwise_model, slide, tmp_path / "b.zarr", notify=messages.append)
    assert "no pixel size" in messages[0]
