"""The FUNet family's settings, presets and maps."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from freqseg.networks.config import MapSpace, MapSpec, NetworkConfig

MASK_THRESHOLD = 122 / 255
"""A pixel belongs to a class where the reconstructed mask, from 0 to 1, exceeds this."""

_MAPS = (
    MapSpec(
        "input_window",
        "Input window",
        "frequency",
        (0, None),
        "The amplitude of the image's frequencies that the network is given; it sees no others.",
        "amplitude",
    ),
    MapSpec(
        "predicted_spectrum",
        "Predicted spectrum",
        "frequency",
        (0, None),
        "The amplitude that the network predicts for each frequency of the mask, which keeps only "
        "the mean of the waves at k and -k.",
        "amplitude",
    ),
    MapSpec(
        "predicted_phase",
        "Predicted phase",
        "frequency",
        (-3.1416, 3.1416),
        "The phase predicted for each frequency of the mask. It holds the mask's position, and "
        "means nothing where the amplitude is near 0.",
        "radians",
        is_angle=True,
    ),
    MapSpec(
        "rebuilt_mask",
        "Mask from the first frequencies",
        "image",
        (None, None),
        "The mask before its threshold of 0.48: stage 1 uses every predicted frequency, "
        "and each further stage halves the window.",
        "mask value",
    ),
)
_ENCODER_WIDTHS = (32, 64, 128, 256, 512)


class FUNetConfig(NetworkConfig):
    title: ClassVar[str] = "FUNet"
    implementation: ClassVar[str] = "freqseg.networks.funet.network:FUNet"
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {},
        "compact": {"widths": (16, 32, 48, 96, 192)},
        "tiny": {"window": 16, "widths": (16, 32)},
        # The nine rows of the paper's Table 1.
        "funet": {},
        "thr": {"magnitude_threshold": 0.01},
        "bbox": {"magnitude_threshold": 0.01, "window": 160},
        "bilstm1-patch": {"predictor": "bilstm1", "window": 16},
        "bilstm2-patch": {"predictor": "bilstm2", "window": 16},
        "bilstm1-sorted": {"predictor": "bilstm1", "selection": "sorted", "window": 64},
        "bilstm2-sorted": {"predictor": "bilstm2", "selection": "sorted", "window": 16},
        "encoder1": {"predictor": "encoder1", "widths": _ENCODER_WIDTHS},
        "encoder2": {"predictor": "encoder2", "widths": _ENCODER_WIDTHS},
    }
    layer_spaces: ClassVar[dict[str, MapSpace]] = {"*": "neither"}

    predictor: Literal["unet", "bilstm1", "bilstm2", "encoder1", "encoder2"] = "unet"
    """What maps the image's spectrum to the mask's."""
    window: int = Field(default=32, ge=8, le=512)
    """The paper's w: the network sees and predicts w x w frequencies."""
    selection: Literal["patch", "sorted"] = "patch"
    """The central frequencies, or for a BiLSTM the image's strongest, wherever they lie."""
    magnitude_threshold: float = Field(default=0, ge=0, lt=1)
    """Input frequencies weaker than this fraction of the strongest are set to zero."""

    # Points that the paper leaves open.
    widths: tuple[PositiveInt, ...] = Field(default=(64, 128, 256, 512, 1024), min_length=2)
    """Channels at each level of the U-Net or encoder, finest first."""
    dense: PositiveInt = 1024
    """Units in the hidden layer of an encoder's head."""
    colour: bool = False
    """One spectrum for each of red, green and blue, instead of one for the grey image."""
    compress: bool = True
    """Pass the input through asinh, so that the zero frequency does not dominate."""
    loss: Literal["mse", "mae"] = "mse"

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        recurrent = self.predictor.startswith("bilstm")
        if self.selection == "sorted" and not recurrent:
            raise ValueError("only the BiLSTM predictors take sorted frequencies")
        step = 2 ** (len(self.widths) - 1)
        if self.window % step and not recurrent:
            raise ValueError(f"with {len(self.widths)} widths the window is a multiple of {step}")
        return self

    def maps(self) -> tuple[MapSpec, ...]:
        return _MAPS
