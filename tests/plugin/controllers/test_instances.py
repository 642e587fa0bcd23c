"""Object ids and their classes, between the canvas and the study."""

import numpy as np
from driver import CONTROL

from freqseg.images import LabelledMask
from freqseg.study import load_labelled_mask


def load_saved_mask(app):
    app.wait_until_idle()
    return load_labelled_mask(app.state.study, app.get_case().heads[1])


def test_object_classes_survive_replacing_undoing_and_reloading(opened):
    opened.wait_for_background_predictions()
    opened.state.study.save_settings(has_instances=True, classes=["cell", "gland"])
    opened.workspace.navigator.reload_case()
    opened.wait_until_idle()
    autosave = opened.workspace.autosave
    two_glands = np.zeros((72, 96), np.uint16)
    two_glands[:5, :5] = two_glands[20:25, 20:25] = 2
    autosave.replace_mask(LabelledMask(two_glands), "script")
    assert list(load_saved_mask(opened).list_objects().values()) == [2, 2]

    # The new mask's object 2 is a cell, which must not change the class of the earlier object 2.
    cell = np.zeros_like(two_glands)
    cell[40:45, 40:45] = 2
    autosave.replace_mask(LabelledMask(cell, {2: 1}), "script")
    np.testing.assert_array_equal(load_saved_mask(opened).class_labels, cell > 0)
    opened.press_key("Z", CONTROL)
    np.testing.assert_array_equal(load_saved_mask(opened).class_labels, two_glands)

    autosave.set_object_classes({int(opened.active_case.labels[0, 0]): 1}, tool="class change")
    opened.press_key("K")
    opened.press_key("J")
    class_labels = opened.active_case.saved_mask.class_labels
    assert (class_labels[0, 0], class_labels[20, 20]) == (1, 2)
