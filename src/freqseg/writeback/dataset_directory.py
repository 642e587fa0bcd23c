"""A user's dataset directory: its image-mask pairs, and its naming convention for new files."""

from collections import defaultdict
from functools import cached_property
from pathlib import Path

from freqseg.datasets import (
    ImageMaskPair,
    find_nnunet_directory,
    find_predefined_split,
    get_nnunet_case_name,
    match_images_to_masks,
    pair_images,
    read_class_names,
)
from freqseg.errors import FreqsegError
from freqseg.images import get_image_stem, normalize_name, strip_image_affix
from freqseg.study import Case, ImageLocation, compute_pixel_digest, read_image_at

_UNKNOWN_MASK_NAME = "its mask's name cannot be inferred from the other masks"


class DatasetDirectory:
    def __init__(self, root: Path, mask_directory: Path | None) -> None:
        if not root.is_dir():
            raise FreqsegError(f"{root}: no such directory")
        self.root, self.mask_directory = root, mask_directory or root
        self.pairs = pair_images(root, mask_directory)
        self.labelled_pairs = [pair for pair in self.pairs if pair.mask]
        if not self.labelled_pairs:
            raise FreqsegError(
                f"{root}: contains no images with masks; choose the directory that contains both"
            )
        self.predefined_split = find_predefined_split(root, [pair.image for pair in self.pairs])
        self.nnunet_directory = find_nnunet_directory(root)
        self.class_names = read_class_names(root)
        self.pairs_by_path = {pair.image.resolve(): pair for pair in self.pairs}
        self.pairs_by_stem = defaultdict(list)
        for pair in self.pairs:
            self.pairs_by_stem[normalize_name(get_nnunet_case_name(pair.image))].append(pair)

    @cached_property
    def _template_pairs(self) -> dict[Path, ImageMaskPair]:
        return {pair.image.parent: pair for pair in self.labelled_pairs}

    def get_split(self, pair: ImageMaskPair) -> str:
        return self.predefined_split.splits.get(pair.image, "")

    def find_pairs(self, case: Case) -> list[ImageMaskPair]:
        """Return the pair with the case's path, or else those with its name and pixels."""
        if case.location.region:
            return []
        if pair := self.pairs_by_path.get(case.location.path):
            return [pair]
        stem = normalize_name(get_nnunet_case_name(case.location.path))
        candidates = self.pairs_by_stem.get(stem, [])
        return [pair for pair in candidates if has_reviewed_pixels(pair.image, case)]

    def infer_mask_path(self, image_path: Path) -> Path:
        """Return the path for a new mask of `image_path`, by analogy with an existing pair."""
        template = self._template_pairs.get(image_path.parent, self.labelled_pairs[0])
        assert template.mask
        # If train/images has train/masks, then test/images has test/masks.
        old_parts = template.image.parent.relative_to(self.root).parts
        new_parts = image_path.parent.relative_to(self.root).parts
        renames = dict(zip(old_parts, new_parts, strict=False))
        if self.nnunet_directory:
            renames |= {
                f"labels{old_name[-2:]}": f"labels{new_name[-2:]}"
                for old_name, new_name in renames.items()
            }
        mask_parts = template.mask.parent.relative_to(self.mask_directory).parts
        common_stem = _find_common_stem(template)
        mask_prefix, _, mask_suffix = template.mask.name.rpartition(common_stem)
        image_prefix, _, image_suffix = get_image_stem(template.image).rpartition(common_stem)
        stem = get_image_stem(image_path).removeprefix(image_prefix).removesuffix(image_suffix)
        mask_path = self.mask_directory.joinpath(
            *(renames.get(part, part) for part in mask_parts), mask_prefix + stem + mask_suffix
        )
        if mask_path.exists() or mask_path == image_path:
            raise FreqsegError(_UNKNOWN_MASK_NAME)
        if not match_images_to_masks([image_path], self.root, [mask_path], self.mask_directory):
            raise FreqsegError(_UNKNOWN_MASK_NAME)
        return mask_path

    def infer_image_path(self, stem: str, template: ImageMaskPair, split_prefix: str = "") -> Path:
        """Return the path for a new image, beside the image of `template` and with its affixes."""
        template_stem = get_image_stem(template.image)
        prefix, _, suffix = template_stem.rpartition(_find_common_stem(template))
        extension = template.image.name[len(template_stem) :]
        name = f"{prefix}{split_prefix}{stem.removesuffix(suffix)}{suffix}{extension}"
        return template.image.with_name(name)


def has_reviewed_pixels(image_path: Path, case: Case) -> bool:
    """Whether `image_path` has the pixels on which `case` was reviewed."""
    try:
        pixels = read_image_at(ImageLocation(image_path, case.location.frame)).pixels
    except FreqsegError:
        return False
    return case.has_pixel_digest(compute_pixel_digest(pixels))


def _find_common_stem(pair: ImageMaskPair) -> str:
    """Return the part of an image's name that its mask repeats: "7" for img_7 and mask_7."""
    assert pair.mask
    image_stem, mask_stem = get_image_stem(pair.image), get_image_stem(pair.mask)
    stripped_stem = strip_image_affix(image_stem)
    start = normalize_name(image_stem).find(stripped_stem)
    without_affix = image_stem[start : start + len(stripped_stem)]
    for candidate in (image_stem, get_nnunet_case_name(pair.image), without_affix):
        if candidate and candidate in mask_stem:
            return candidate
    raise FreqsegError(_UNKNOWN_MASK_NAME)
