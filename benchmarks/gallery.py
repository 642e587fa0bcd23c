"""Time to turn a gallery page in a study of 10,000 cases against one of 100.

Usage: python benchmarks/gallery.py   (headless: prefix with xvfb-run -a)
"""

import os
import statistics
import tempfile
from pathlib import Path

import napari
import numpy as np
from gui import wait_until
from PIL import Image
from skimage.data import immunohistochemistry

from freqseg.study import (
    Edit,
    ImageLocation,
    add_cases,
    get_case,
    load_case_image,
    open_study,
    save_edit,
)
from napari_freqseg.contributions.overviews import Overviews
from napari_freqseg.features.gallery.controller import PAGE_SIZE
from napari_freqseg.workspace import Workspace

PAGE_COUNT = 10
MASK = np.pad(np.ones((192, 192), np.uint16), 160)


def create_study(directory, case_count):
    """Every case has an image; the cases of the pages that are visited also have a mask."""
    directory.mkdir()
    paths = [directory / f"case{index:05}.jpg" for index in range(case_count)]
    Image.fromarray(immunohistochemistry()).save(paths[0], quality=90)
    for path in paths[1:]:
        path.hardlink_to(paths[0])
    study = open_study(directory / "study", create=True)
    case_ids = add_cases(study, [ImageLocation(path) for path in paths])
    for case_id in case_ids[: (PAGE_COUNT + 1) * PAGE_SIZE]:
        load_case_image(study, get_case(study, case_id))
        save_edit(study, Edit(case_id, MASK, None, "benchmark"))
    return study


def measure_page_seconds(workspace, gallery, study):
    """Return the median time from Next page until all its tiles are painted."""
    controller = gallery.controller

    def is_page_painted():
        return not controller.is_loading and all(tile.is_rendered for tile in controller.tiles)

    workspace.open_controller.open_paths([study.directory])
    wait_until(
        lambda: (case := workspace.state.active_case) and case.study.directory == study.directory
    )
    gallery.show_gallery()
    wait_until(is_page_painted)
    durations = []
    for _ in range(PAGE_COUNT):
        controller.show_adjacent_page()
        durations.append(wait_until(is_page_painted))
    return statistics.median(durations)


def main():
    with tempfile.TemporaryDirectory() as directory:
        root = Path(directory).resolve()
        os.environ["FREQSEG_HOME"] = str(root / "home")
        viewer = napari.Viewer()
        viewer.window.resize(1366, 768)
        workspace = Workspace.get_or_create(viewer)
        workspace.state.settings.predict_ahead = False
        gallery = Overviews(workspace).gallery
        small, large = (
            measure_page_seconds(workspace, gallery, create_study(root / str(count), count))
            for count in (100, 10_000)
        )
        viewer.close()
    print(
        f"Page of {PAGE_SIZE}: {small * 1000:.0f} ms at 100 cases, {large * 1000:.0f} ms at 10,000"
    )
    print(f"Ratio: {large / small:.2f}")


if __name__ == "__main__":
    main()
