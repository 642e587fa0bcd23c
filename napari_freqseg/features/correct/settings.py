"""The options of the Correct dock."""

from psygnal import EventedModel
from pydantic import Field

IMAGE_PIXELS_PER_STEP_PIXEL = 500


class CorrectionSettings(EventedModel):
    """A size of 0 means automatic."""

    show_changes: bool = Field(
        default=False,
        title="Show changes",
        description="Where the mask differs from the prediction.",
    )
    morphology_step: int = Field(
        default=0,
        title="Grow or shrink by",
        description=f"Automatic is one pixel for every {IMAGE_PIXELS_PER_STEP_PIXEL} of the "
        "image's longer side.",
    )
    min_island_area: int = Field(
        default=0,
        title="Minimum island area",
        description="Automatic is 2% of the largest object's area.",
    )
    colour_by_class: bool = Field(
        default=True,
        title="Colour by class",
        description="Otherwise, or if there is only one class, each object has its own colour.",
    )
