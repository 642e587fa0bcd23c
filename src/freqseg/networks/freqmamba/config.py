"""FreqMamba-Net's settings, presets, maps and switches."""

from typing import Any, ClassVar, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from freqseg.networks.config import FourStages, MapSpace, MapSpec, NetworkConfig, SwitchSpec

_FREQUENCY_MAPS = (
    MapSpec(
        "radial_mask",
        "Radial mask",
        "frequency",
        (0, 1),
        "The weight of each frequency in the frequency stream. The disc is its initial value, "
        "not a result of training.",
        "weight",
    ),
    MapSpec(
        "radial_mask_change",
        "Radial mask change",
        "frequency",
        (-1, 1),
        "What training has added to the weight of each frequency.",
        "change of weight",
        neutral_value=0,
    ),
    MapSpec(
        "frequency_response",
        "Frequency response",
        "image",
        (0, None),
        "The magnitude of the frequency stream's output. The peak at pixel (0, 0) is an artefact: "
        "the inverse FFT of the offset that its layers add to every frequency.",
        "magnitude",
    ),
)
_GATE_MAP = MapSpec(
    "gate",
    "CMG gate",
    "image",
    (0, 1),
    "The weight of the spatial stream at each position, computed from the frequency stream.",
    "weight",
)
_BOUNDARY_MAP = MapSpec(
    "boundary",
    "BARH boundary",
    "image",
    (0, 1),
    "The predicted probability that each position lies on an outline.",
    "probability",
)
_SPATIAL_SWITCH = SwitchSpec("spatial_stream", "Spatial stream", "The VSS blocks are skipped.")
_FREQUENCY_SWITCHES = (
    SwitchSpec("frequency_stream", "Frequency stream", "The stream's output is 0."),
    SwitchSpec("radial_mask", "Radial mask", "The weight is 1 at every frequency."),
)
_GATE_SWITCH = SwitchSpec("gate", "CMG gate", "The spatial stream passes unweighted.")
_BOUNDARY_SWITCH = SwitchSpec("barh", "BARH", "The head's initial mask is not refined.", (1,))


class FreqMambaConfig(NetworkConfig):
    title: ClassVar[str] = "FreqMamba-Net"
    implementation: ClassVar[str] = "freqseg.networks.freqmamba.network:FreqMambaNet"
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {},
        "compact": {
            "widths": (32, 64, 96, 128),
            "depths": (1, 1, 2, 2),
            "state_size": 8,
            "expansion": 1,
            "mlp_ratio": 2,
            "frequency_widths": (16, 32),
            "decoder_widths": (64, 48, 24, 8),
            "projection_relu": False,
        },
        "tiny": {
            "widths": (8, 8, 16, 16),
            "depths": (1, 1, 1, 1),
            "state_size": 4,
            "mlp_ratio": 1,
            "frequency_widths": (4, 4),
            "decoder_widths": (8, 8, 8, 8),
        },
    }
    layer_spaces: ClassVar[dict[str, MapSpace]] = {"stages.*.frequency.*": "frequency"}

    widths: FourStages = (64, 128, 256, 512)
    """The encoder's channels at each stage, finest first."""
    depths: FourStages = (2, 2, 4, 4)
    """VSS blocks at each stage."""
    state_size: PositiveInt = 16
    expansion: PositiveInt = 2
    frequency_widths: tuple[PositiveInt, PositiveInt] = (64, 128)
    cutoff: float = Field(default=0.35, ge=0, le=1)
    """The initial high-pass cutoff of the radial mask, as a fraction of the Nyquist radius."""

    dice_weight: NonNegativeFloat = 1
    focal_weight: NonNegativeFloat = 0.5
    tversky_weight: NonNegativeFloat = 0.5
    boundary_weight: NonNegativeFloat = 0.3
    hausdorff_weight: NonNegativeFloat = 0.2
    contour_weight: NonNegativeFloat = 0.2
    auxiliary_weight: NonNegativeFloat = 0.4
    shape_ramp: tuple[NonNegativeInt, NonNegativeInt] = (20, 40)
    """The last epoch without the two shape losses, and the first with their full weight."""

    # The ablations of the paper's Table 2.
    frequency_stream: bool = True
    cmg: bool = True
    barh: bool = True
    shape_losses: bool = True

    # Points that the paper leaves open.
    stem_stride: Literal[2, 4] = 4
    mlp_ratio: NonNegativeInt = 4
    """The width of the MLP in each VSS block, as a multiple of the stage's; 0 leaves it out."""
    decoder_widths: FourStages = (192, 96, 48, 24)
    """Coarsest first."""
    mask_logit: PositiveFloat = 3
    """A sigmoid never reaches 0 or 1, so the mask starts at minus and plus this logit."""
    mask_position: Literal["before", "after"] = "before"
    """Whether the mask comes before or after the frequency stream's convolutions."""
    projection_relu: bool = True
    """The ReLU on the last projection, which leaves no real or imaginary part below zero."""
    tversky: tuple[NonNegativeFloat, NonNegativeFloat] = (0.7, 0.3)
    """The weights of false negatives and of false positives."""
    boundary_radius: PositiveInt = 2
    """How many pixels on each side of an outline count as boundary."""
    hausdorff_power: PositiveFloat = 1
    """The power of the distances in the Hausdorff surrogate."""

    def maps(self) -> tuple[MapSpec, ...]:
        frequency = (*_FREQUENCY_MAPS, _GATE_MAP) if self.cmg else _FREQUENCY_MAPS
        boundary = (_BOUNDARY_MAP,) if self.barh else ()
        return (frequency if self.frequency_stream else ()) + boundary

    def get_switches(self) -> tuple[SwitchSpec, ...]:
        frequency = (*_FREQUENCY_SWITCHES, _GATE_SWITCH) if self.cmg else _FREQUENCY_SWITCHES
        boundary = (_BOUNDARY_SWITCH,) if self.barh else ()
        return (_SPATIAL_SWITCH, *(frequency if self.frequency_stream else ()), *boundary)
