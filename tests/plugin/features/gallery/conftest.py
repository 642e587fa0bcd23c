import numpy as np
import pytest
from PIL import Image
from support.images import create_blob

from freqseg.study import import_images, open_study

CASE_COUNT = 10


@pytest.fixture
def reviewing(app, tmp_path):
    """A window on ten pending cases. The mask of `case<N>.png` has 100 * (10 - N) pixels."""
    for subdirectory in ("images", "masks"):
        (tmp_path / subdirectory).mkdir()
    for index in range(CASE_COUNT):
        pixels = create_blob(index)[0]
        mask = np.zeros(pixels.shape[:2], np.uint8)
        mask[10:30, 10 : 10 + 5 * (CASE_COUNT - index)] = 255
        Image.fromarray(pixels).save(tmp_path / "images" / f"case{index}.png")
        Image.fromarray(mask).save(tmp_path / "masks" / f"case{index}.png")
    study = open_study(tmp_path / "study", create=True)
    assert import_images(study, tmp_path / "images", tmp_path / "masks").errors == []
    app.state.settings.predict_ahead = False
    app.open_paths(study.directory)
    return app
