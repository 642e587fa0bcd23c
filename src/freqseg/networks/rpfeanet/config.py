"""RPFeaNet's settings, presets, maps and switches."""

from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from freqseg.networks.config import MapSpace, MapSpec, NetworkConfig, SwitchSpec
from freqseg.networks.rpfeanet.pretrained_weights import (
    CLIP_WEIGHTS,
    HIERA_WEIGHTS,
    PretrainedWeights,
)

_DENSE_MAPS = (
    MapSpec(
        "patch_prompt",
        "Patch prompt",
        "image",
        (0, 1),
        "A coarse probability, with one channel per class, from which the dense prompt is made.",
        "probability",
    ),
    MapSpec(
        "dense_prompt",
        "Dense prompt",
        "image",
        (None, None),
        "The patch prompt, encoded for each stage. Its channels are signed, so their mean can be "
        "high or low on the object.",
        "activation",
    ),
)
_TEACHER_MAP = MapSpec(
    "teacher_prompt",
    "Teacher prompt",
    "image",
    (None, None),
    "The prompt from the frozen CLIP encoder, as each stage receives it.",
    "activation",
)
_BRANCH_MAP = MapSpec(
    "branch_weights",
    "DSFD branch weights",
    "neither",
    (0, 1),
    "The weight of each decoder branch (rows) at each frequency of the pixels in row order. "
    "The first columns are vertical frequencies; a stage of h rows has a horizontal one every h.",
    "weight",
)


class RPFeaNetConfig(NetworkConfig):
    title: ClassVar[str] = "RPFeaNet"
    implementation: ClassVar[str] = "freqseg.networks.rpfeanet.network:RPFeaNet"
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {},
        "compact": {
            "adapter_width": 16,
            "clip_size": 112,
            "clip_depth": 4,
            "prompt_tokens": 4,
            "patch_width": 32,
            "width": 32,
            "state_size": 8,
            "mlp_ratio": 2,
            "branches": 3,
            "decoder_residual": True,
            "patch_weight": 0.2,
        },
        "tiny": {
            "hiera": "random",
            "clip": "random",
            "adapter_width": 4,
            "clip_size": 64,
            "clip_depth": 2,
            "prompt_tokens": 2,
            "patch_width": 8,
            "width": 8,
            "state_size": 4,
            "mlp_ratio": 2,
            "branches": 2,
            "decoder_residual": True,
        },
    }
    layer_spaces: ClassVar[dict[str, MapSpace]] = {
        "decoder.stages.*.gate": "neither",
        "teacher.trunk.blocks.*": "neither",  # Prompt tokens follow the patches.
    }

    bce_weight: NonNegativeFloat = 0.1
    focal_power: NonNegativeFloat = 2

    # The ablations of the paper's Tables 6 to 8.
    ppgm: bool = True
    """False leaves out both prompt branches, PPTB and PPSB, and keeps the backbone."""
    hpgfim: bool = True
    dsfd: bool = True
    lfe: bool = True
    pptb: bool = True
    ppsb: bool = True

    # Points that the paper leaves open.
    hiera: Literal["tiny", "small", "base-plus", "large", "random"] = "tiny"
    """SAM 2.1's size. "random" is a very small untrained one, stored with the model, for tests."""
    adapter_width: PositiveInt = 32
    clip: Literal["vit-b-16", "random"] = "vit-b-16"
    clip_size: int = Field(default=224, ge=32, multiple_of=16)
    """The side, in pixels, at which CLIP sees the image."""
    clip_depth: int = Field(default=12, ge=1, le=12)
    """How many of CLIP's layers run."""
    prompt_tokens: PositiveInt = 16
    """Learned tokens at each of those layers."""
    patch_size: Literal[4, 8, 16] = 8
    patch_width: int = Field(default=256, ge=4, multiple_of=4)
    width: PositiveInt = 320
    """The channels of the space that prompts and features share."""
    state_size: PositiveInt = 16
    mlp_ratio: PositiveInt = 4
    branches: int = Field(default=4, ge=2)
    """K, the number of DSFD's frequency branches."""
    branch_gate: Literal["frequency", "image"] = "frequency"
    """Whether Eq. 28 weighs the branches for each frequency or once for the whole image."""
    decoder_residual: bool = False
    """Add each DSFD stage's input to its output."""
    hard_pixels: Literal["error", "outline"] = "error"
    """Which pixels weigh more in the loss: those predicted wrongly, or those near an outline."""
    patch_weight: NonNegativeFloat = 0
    """The weight of an added loss on the patch logits, which Eq. 35 leaves unsupervised."""

    @property
    def with_teacher(self) -> bool:
        return self.ppgm and self.pptb

    @property
    def with_dense(self) -> bool:
        return self.ppgm and self.ppsb

    @model_validator(mode="after")
    def _check_branches(self) -> Self:
        if not (self.lfe or self.with_teacher or self.with_dense):
            raise ValueError("at least one of lfe, pptb and ppsb must stay on")
        return self

    def maps(self) -> tuple[MapSpec, ...]:
        return (
            (_DENSE_MAPS if self.with_dense else ())
            + ((_TEACHER_MAP,) if self.with_teacher else ())
            + ((_BRANCH_MAP,) if self.dsfd else ())
        )

    def get_switches(self) -> tuple[SwitchSpec, ...]:
        is_present_by_switch = {
            SwitchSpec("features", "Encoder features", "The features are 0."): self.lfe,
            SwitchSpec("teacher_prompt", "Teacher prompt", "The prompt is 0."): self.with_teacher,
            SwitchSpec("dense_prompt", "Dense prompt", "The prompt is 0."): self.with_dense,
            SwitchSpec("hpgfim", "HPGFIM", "The prompts are added to the features."): self.hpgfim,
            SwitchSpec("dsfd", "DSFD", "The frequency branches are skipped."): self.dsfd,
        }
        return tuple(switch for switch, is_present in is_present_by_switch.items() if is_present)

    def get_pretrained_weights(self) -> dict[str, PretrainedWeights]:
        branches = {
            "encoder.trunk.": HIERA_WEIGHTS.get(self.hiera) if self.lfe else None,
            "teacher.trunk.": CLIP_WEIGHTS.get(self.clip) if self.with_teacher else None,
        }
        return {prefix: weights for prefix, weights in branches.items() if weights}

    def downloads(self) -> dict[str, int]:
        return {
            weights.repository: weights.megabytes
            for weights in self.get_pretrained_weights().values()
        }

    def fetch_downloads(self) -> dict[str, Path]:
        encoders = self.get_pretrained_weights().values()
        return {f"{item.repository}/{item.file}": item.fetch_file() for item in encoders}

    def find_missing_downloads(self) -> dict[str, int]:
        missing = (
            weights
            for weights in self.get_pretrained_weights().values()
            if not weights.find_local_path()
        )
        return {weights.repository: weights.megabytes for weights in missing}
