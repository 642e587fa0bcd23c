"""The mouse tools. To add one, subclass `Tool`, list the class in `TOOLS`, and add its icon.

Every unmodified letter is a napari or review shortcut. No tool uses Shift with the key of a review
decision, because a missed Shift would record that decision.
"""

from napari_freqseg.features.correct.tools.base import Tool
from napari_freqseg.features.correct.tools.boundary import DragBoundary, SnapToEdge
from napari_freqseg.features.correct.tools.intensity import MagicWand, ThresholdBrush
from napari_freqseg.features.correct.tools.objects import Delete, Merge, Revert, Select, Split
from napari_freqseg.features.correct.tools.prompts import SmartBox, SmartClick
from napari_freqseg.features.correct.tools.scribbles import ScribbleTool
from napari_freqseg.features.correct.tools.shapes import FitEllipse, Smooth

TOOLS: tuple[type[Tool], ...] = (
    SmartClick,
    SmartBox,
    DragBoundary,
    SnapToEdge,
    ThresholdBrush,
    MagicWand,
    ScribbleTool,
    FitEllipse,
    Smooth,
    Revert,
    Split,
    Merge,
    Delete,
    Select,
)
"""In the order of the dock's buttons."""
