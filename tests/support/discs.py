"""Two discs with known masks, and driver steps for the tests of the correction tools."""

import numpy as np

from freqseg.images import LabelledMask
from freqseg.study import list_revisions

ROWS, COLUMNS = np.indices((72, 96))
LEFT_DISC, RIGHT_DISC = (np.hypot(ROWS - 36, COLUMNS - column) < 14 for column in (24, 70))


def predict_bright_pixels(planes):
    """A fake refiner network with a known result."""
    return (planes[..., 0] - np.float32(115)) / 20


def open_without_predictions(app, path):
    app.workspace.toolbox.refiner.predict_logits = predict_bright_pixels
    app.state.settings.predict_ahead = False
    app.open_paths(path)
    return app


def set_mask(app, mask, kind="prediction"):
    app.workspace.autosave.replace_mask(LabelledMask(mask.astype(np.uint16)), "", kind)
    app.wait_until_idle()


def apply_gesture(app, *points, **options):
    """Click or drag through `points`, and return the saved mask."""
    app.drag_mouse(*points, **options)
    app.wait_until_idle()
    return app.get_saved_mask()


def list_revision_names(app):
    return [revision.tool for revision in list_revisions(app.state.study, app.active_case.case.id)]
