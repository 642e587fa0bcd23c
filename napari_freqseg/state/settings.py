"""The settings that the docks edit. Field titles and descriptions are the GUI's labels."""

from typing import Literal

from psygnal import EventedModel
from pydantic import Field


class OverlaySettings(EventedModel):
    """Which overlays are enabled."""

    mask: bool = Field(default=True, title="Mask", description="The mask, which the brush edits.")
    boundary: bool = Field(default=True, title="Boundary", description="The mask's outline.")
    probability: bool = Field(
        default=False, title="Probability", description="The model's probability for each pixel."
    )
    amplitude: bool = Field(
        default=False,
        title="FFT amplitude",
        description="The amplitude spectrum of the image, and of the network's features if it "
        "has such a map. Shown beside the image.",
    )
    variance_attention: bool = Field(default=False, title="Variance attention")


class InferenceSettings(EventedModel):
    device: Literal["auto", "cpu", "cuda", "mps"] = Field(
        default="auto",
        title="Device",
        description="Where networks run; auto selects a GPU if there is one.",
    )
    predict_ahead: bool = Field(
        default=True,
        title="Predict ahead",
        description="Segment the cases of an opened folder or study in the background.",
    )
