"""An episode: one mask that the refiner in training corrects, prompt after prompt."""

from dataclasses import dataclass, field, replace

import numpy as np
import torch

from freqseg.correction import (
    CROP_SCALE,
    Prompt,
    RefinerInput,
    create_patch_from_logits,
    create_refiner_input,
    find_bounding_box,
    resample_mask_crop,
    select_enclosing_crop,
    select_marked_components,
)
from freqseg.networks import convert_to_network_input
from freqseg.training.augmentation import augment_batch
from freqseg.training.recipe import Augmentation
from freqseg.training.refiner.click_simulation import (
    find_optimal_click,
    sample_box,
    sample_noisy_click,
    sample_stroke,
)
from freqseg.training.refiner.mask_corruption import corrupt_mask

_AUGMENTATION = Augmentation(
    horizontal_flip=True,
    rotation=20,
    zoom=(0.85, 1.25),
    stretch=0.4,
    shift=0.05,
    border="reflection",
    brightness=0.3,
    contrast=0.3,
    saturation=0.3,
    gamma=0.3,
    tint=0.1,
    shuffle_channels=0.15,
    grey=0.1,
)
_TARGET_IOU = 0.94
_MAX_PROMPT_COUNT = 10


@dataclass
class Episode:
    image: np.ndarray
    truth: np.ndarray
    """uint16 (H, W), 0 or 1, like `mask`."""
    mask: np.ndarray
    prompts: list[Prompt] = field(default_factory=list)
    first_prompt_type: str = "click"
    """One of "click", "box", or "none" for a mask that was propagated from another frame."""

    @property
    def is_finished(self) -> bool:
        union = np.count_nonzero(self.mask | self.truth)
        overlap = np.count_nonzero(self.mask & self.truth)
        return bool(overlap >= _TARGET_IOU * union) or len(self.prompts) >= _MAX_PROMPT_COUNT

    def sample_input(self, generator: np.random.Generator) -> RefinerInput:
        mask, truth = self.mask > 0, self.truth > 0
        prompt_type, self.first_prompt_type = self.first_prompt_type, "click"
        draw = generator.random()
        if prompt_type == "box":
            self.prompts.append(sample_box(truth, generator))
        elif prompt_type == "click" and draw < 0.6:
            self.prompts.append(find_optimal_click(mask, truth))
        elif prompt_type == "click":
            sample_prompt = sample_noisy_click if draw < 0.9 else sample_stroke
            self.prompts.append(sample_prompt(mask, truth, generator))
        view = create_refiner_input(self.image, self.mask, self.prompts, 1)
        if view.has_point_prompt and generator.random() < 0.5:
            # Imitate the second pass of inference, whose crop is fitted to the object.
            union = (resample_mask_crop(self.truth, 1, view.window) > 127) | (
                view.resampled_mask > 127
            )
            object_box = find_bounding_box(
                select_marked_components(union | view.prompt_mask, view.prompt_mask)
            )
            margin = CROP_SCALE * generator.uniform(0.85, 1.2)
            view = replace(
                view,
                window=select_enclosing_crop(view.map_to_image(object_box), mask.shape, margin),
            )
        return view

    def create_targets(self, view: RefinerInput) -> np.ndarray:
        """Return uint8 (S, S, 3): the truth, the prompted error and the editable pixels."""
        truth = resample_mask_crop(self.truth, 1, view.window)
        if not view.has_point_prompt:
            return np.dstack([truth, truth, np.full_like(truth, 255)])
        adds = view.prompts[-1].adds
        is_editable = (view.resampled_mask > 127) != adds
        is_error = is_editable & ((truth > 127) == adds)
        prompted_error = select_marked_components(is_error | view.prompt_mask, view.prompt_mask)
        return np.dstack(
            [
                truth,
                prompted_error * np.uint8(255),
                (is_editable & ~is_error | prompted_error) * np.uint8(255),
            ]
        )

    def apply_prediction(self, view: RefinerInput, logits: np.ndarray) -> None:
        patch = create_patch_from_logits(view, logits)
        self.mask[patch.window] = patch.labels


def create_episode(planes: np.ndarray, generator: np.random.Generator) -> Episode:
    """Start an episode on one random class of uint8 (H, W, 4) `planes`: RGB and the label."""
    labels = np.flatnonzero(np.bincount(planes[..., 3].ravel())[1:]) + 1
    is_target = planes[..., 3] == (generator.choice(labels) if len(labels) else 1)
    planes = np.dstack([planes[..., :3], is_target.view(np.uint8)])
    if generator.random() < 0.5 and np.ptp(planes[::8, ::8, :3], axis=2).mean() > 8:
        # Only colour images are rotated: ultrasound has a fixed orientation.
        planes = np.rot90(planes, int(generator.integers(1, 4)))
    channels = convert_to_network_input(torch.from_numpy(planes.copy()).unsqueeze(0))
    images, targets = augment_batch(channels[:, :3], (channels[:, 3:] > 0).float(), _AUGMENTATION)
    image = np.ascontiguousarray((images[0].permute(1, 2, 0) * 255).byte().numpy())
    truth = targets[0, 0].numpy() > 0.5
    start_type = generator.choice(["corrupted", "empty", "box", "none"], p=[0.62, 0.22, 0.08, 0.08])
    is_empty = (
        start_type == "empty"
        or (start_type == "box" and generator.random() < 0.7)
        or not truth.any()
    )
    strength = 0.6 if start_type == "none" else 1
    mask = np.zeros_like(truth) if is_empty else corrupt_mask(image, truth, generator, strength)
    prompt_type = str(start_type) if start_type in ("box", "none") and truth.any() else "click"
    return Episode(
        image, truth.astype(np.uint16), mask.astype(np.uint16), first_prompt_type=prompt_type
    )
