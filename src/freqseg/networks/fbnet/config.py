"""FBNet's settings, presets, maps and switches."""

from typing import Any, ClassVar, Literal

from freqseg.networks.config import FourStages, MapSpace, MapSpec, NetworkConfig, SwitchSpec

_ENHANCEMENT_MAPS = (
    MapSpec(
        "amplitude",
        "FBE amplitude",
        "frequency",
        (0, None),
        "How strong each frequency is in the encoder's features, before FBE changes it.",
        "amplitude",
    ),
    MapSpec(
        "enhanced_amplitude",
        "FBE enhanced amplitude",
        "frequency",
        (0, None),
        "How strong each frequency is after FBE's modulation, before its residual block.",
        "amplitude",
    ),
    MapSpec(
        "amplitude_ratio",
        "FBE gain",
        "frequency",
        (None, None),
        "The factor that FBE applies to each frequency: 1 changes nothing, and a negative factor "
        "inverts the wave.",
        "gain",
        neutral_value=1,
    ),
)
_AWARENESS_MAPS = (
    MapSpec(
        "variance",
        "Variance",
        "image",
        (0, None),
        "How much the decoder's channels differ from each other at each position.",
        "variance over channels",
    ),
    MapSpec(
        "variance_attention",
        "Variance attention",
        "image",
        (0.5, 1),
        "SEA's weight for each position: the sigmoid of the channel variance. It follows feature "
        "strength, and is not an edge map.",
        "weight",
    ),
    MapSpec(
        "directional_attention",
        "Directional attention",
        "image",
        (0, 1),
        "The mean of the weights SEA gives each row and each column.",
        "weight",
    ),
)
_DECODER_STAGES = (1, 2, 3)
_ENHANCEMENT_SWITCHES = (
    SwitchSpec("fbe", "FBE modulation", "The gain is 1 at every frequency."),
    SwitchSpec("fbe_residual", "FBE residual", "The residual block after the FFT is skipped."),
)
_GUIDANCE_SWITCH = SwitchSpec(
    "guidance", "BGF guidance", "Shallow and deep features are merged ungated.", _DECODER_STAGES
)
_AWARENESS_SWITCHES = (
    SwitchSpec("sea", "SEA", "The features pass unweighted.", _DECODER_STAGES),
    SwitchSpec(
        "variance_attention",
        "Variance attention",
        "Every position gets the mean weight.",
        _DECODER_STAGES,
    ),
)


class FBNetConfig(NetworkConfig):
    title: ClassVar[str] = "FBNet"
    implementation: ClassVar[str] = "freqseg.networks.fbnet.network:FBNet"
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {},
        "compact": {"encoder": "efficientnet_b0.ra_in1k", "widths": (32, 48, 64, 96)},
        "tiny": {"encoder": "test_resnet", "widths": (8, 8, 8, 8)},
    }
    layer_spaces: ClassVar[dict[str, MapSpace]] = {"enhancements.*.amplitude_mix": "neither"}

    encoder: str = "pvt_v2_b2.in1k"
    """Any timm model that gives feature maps."""
    widths: FourStages | None = None
    """Channels at each stage, finest first; None keeps the encoder's own."""

    # The ablations of the paper's Tables 7 and 8.
    fbe: bool = True
    guidance: bool = True
    sea: bool = True
    loss: Literal["dice+bce", "dice", "bce", "focal"] = "dice+bce"

    # Points that the paper leaves open.
    merge: Literal["concatenate", "add"] = "concatenate"
    """How BGF's two outputs become one."""
    guidance_pool: Literal["local", "global"] = "local"
    """Eq. 6's average: over 3 x 3 neighbours or over the whole map."""
    sea_pool: Literal["mean+max", "mean"] = "mean+max"
    """What Eq. 9 pools along each row and column."""

    # Not in the paper.
    fbe_gain: Literal["paper", "normalized"] = "paper"
    """With "normalized", FBE's gain is a bounded function of the standardized log amplitude, and
    Eq. 4's product of a spectrum and spatial features is not used."""

    def maps(self) -> tuple[MapSpec, ...]:
        return (_ENHANCEMENT_MAPS if self.fbe else ()) + (_AWARENESS_MAPS if self.sea else ())

    def get_switches(self) -> tuple[SwitchSpec, ...]:
        return (
            (_ENHANCEMENT_SWITCHES if self.fbe else ())
            + ((_GUIDANCE_SWITCH,) if self.guidance else ())
            + (_AWARENESS_SWITCHES if self.sea else ())
        )
