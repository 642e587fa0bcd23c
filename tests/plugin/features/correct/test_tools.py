"""The contract of every tool in `TOOLS`, without a window."""

from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
from napari.utils.key_bindings import coerce_keybinding

from freqseg.errors import FreqsegError
from freqseg.images import LabelledMask
from freqseg.study import MaskClass
from napari_freqseg.features.correct.tools import TOOLS
from napari_freqseg.features.correct.tools.base import Gesture, ToolContext
from napari_freqseg.widgets.icons import ICON_PATHS

ROWS, COLUMNS = np.indices((48, 64))
MASK = ((abs(ROWS - 24) < 10) & (abs(abs(COLUMNS - 32) - 14) < 10)).astype(np.uint16)
"""Two squares, centred on columns 18 and 46."""
DRAG_POINTS_BY_TOOL_ID = {
    "box": [(5, 5), (40, 30)],
    "drag": [(15, 18), (8, 18)],
    "snap": [(11, 10), (11, 18), (11, 26)],
    "split": [(5, 18), (42, 18)],
    "revert": [(5, 5), (5, 30), (40, 30), (40, 5)],
}
DEFAULT_DRAG_POINTS = [(24, 18), (28, 46)]


class RecordingOverlay:
    def __init__(self):
        self.point_count, self.scribble_count, self.centre = 0, 0, None

    def set_polyline(self, points=(), handles=(), is_positive=True):
        self.point_count = len(points) + len(handles)

    def set_scribbles(self, scribbles):
        self.scribble_count = len(scribbles)

    def set_circle(self, centre, radius_px=0):
        self.centre = centre


@pytest.fixture(params=TOOLS, ids=lambda tool_class: tool_class.id)
def tool(request):
    mask = MASK.copy()
    mask.flags.writeable = False
    active_case = SimpleNamespace(
        labels=mask, displayed_pixels=(200 * mask).astype(np.uint8), object_classes=None
    )
    classes = Mock(selected_label=1, selected_class=1, has_instances=False)
    classes.mask_classes = [MaskClass("object", (0, 0, 0))]
    classes.get_next_label.return_value = None
    classes.restrict_to_selected_class = lambda function: lambda mask: function(mask, None)
    refiner = Mock(segment_from_scribbles=lambda *_: 0 * MASK)
    refiner.request_tracker().result().manual_pixels = None
    context = ToolContext(
        state=Mock(active_case=active_case),
        edit_queue=Mock(),
        classes=classes,
        objects=Mock(),
        refiner=refiner,
        overlay=RecordingOverlay(),
        study_executor=Mock(),
    )
    return request.param(context)


def start_drag(tool):
    points = DRAG_POINTS_BY_TOOL_ID.get(tool.id, DEFAULT_DRAG_POINTS)
    gesture = Gesture(points[:1], is_positive=True, screen_pixel_size=0.25)
    tool.on_hover(points[0])
    tool.on_press(gesture)
    gesture.points, gesture.is_click = points, False
    tool.on_drag(gesture)
    return gesture


@pytest.mark.parametrize("attribute", ["id", "key", "title", "revision_name"])
def test_declarations_are_unique(attribute):
    assert len({getattr(tool_class, attribute) for tool_class in TOOLS}) == len(TOOLS)


def test_declarations_are_valid(tool):
    assert coerce_keybinding(tool.key).parts
    assert tool.id in ICON_PATHS
    assert tool.tooltip.endswith(".")
    if parameter := tool.parameter:
        assert parameter.min_value <= tool.parameter_value <= parameter.max_value


def test_drag_submits_exactly_one_edit_on_release(tool, monkeypatch):
    monkeypatch.setattr(
        "napari_freqseg.features.correct.tools.objects.read_prediction",
        lambda _: LabelledMask(0 * MASK),
    )
    submit_edit = tool.context.edit_queue.submit_edit
    submit_prompt = tool.context.refiner.submit_prompt
    if tool.id == "scribble":
        tool.on_release(Gesture([(1, 1), (1, 9)], False, 1, is_click=False))
    gesture = start_drag(tool)
    assert (submit_edit.call_count, submit_prompt.call_count) == (0, 0)
    tool.on_release(gesture)
    expected_counts = (0, 1) if tool.uses_refiner else (bool(tool.revision_name), 0)
    assert (submit_edit.call_count, submit_prompt.call_count) == expected_counts
    if submit_edit.called:
        revision_name, compute_patch, *_ = submit_edit.call_args.args
        assert revision_name == tool.revision_name
        patch = compute_patch(tool.context.state.active_case.labels)
        assert (patch.labels.dtype, patch.labels.shape) == (np.uint16, MASK[patch.window].shape)


def test_reset_during_a_drag_clears_guides_and_submits_nothing(tool):
    start_drag(tool)
    tool.reset_state()
    overlay = tool.context.overlay
    assert (overlay.point_count, overlay.scribble_count, overlay.centre) == (0, 0, None)
    tool.context.edit_queue.end_preview.assert_called()
    tool.context.edit_queue.submit_edit.assert_not_called()


def test_click_outside_the_image_raises_only_user_errors(tool, monkeypatch):
    monkeypatch.setattr(
        "napari_freqseg.features.correct.tools.objects.read_prediction",
        lambda _: LabelledMask(MASK),
    )
    gesture = Gesture([(-500, 900)] * 2, is_positive=True, screen_pixel_size=1)
    submit_edit = tool.context.edit_queue.submit_edit
    submit_edit.side_effect = lambda name, compute_patch, *_: compute_patch(MASK)
    tool.on_press(gesture)
    try:
        tool.on_release(gesture)
    except FreqsegError as error:
        assert "\n" not in str(error)
    tool.context.refiner.submit_prompt.assert_not_called()
