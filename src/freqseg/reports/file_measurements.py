"""Measuring mask files outside a study."""

from pathlib import Path

from freqseg.datasets import (
    ImageMaskPair,
    find_unpaired_masks,
    pair_images,
    read_class_names,
    read_pair_mask,
)
from freqseg.errors import FreqsegError
from freqseg.evaluation import SpacingOption, SpacingResolver
from freqseg.images import AmbiguousMask, MaskFile, ReadAs, probe, read_image, read_mask
from freqseg.progress import (
    CancellationToken,
    Progress,
    ProgressCallback,
    ignore_progress,
    raise_if_cancelled,
)
from freqseg.reports.case_measurements import CaseMeasurements, disambiguate_names


def measure_files(
    masks: Path,
    images: Path | None = None,
    spacing: SpacingOption = None,
    read_as: ReadAs | None = None,
    on_progress: ProgressCallback = ignore_progress,
    cancelled: CancellationToken | None = None,
    protocol: str | None = None,
) -> list[CaseMeasurements]:
    """Measure each frame of each mask in `masks`, with its image from `images` or `masks`."""
    pairs = _pair_masks_with_images(masks, images)
    resolver, class_names = SpacingResolver(spacing, images or masks), read_class_names(masks)
    paths = [pair.image for pair in pairs]
    names = disambiguate_names([path.name for path in paths], paths)
    results = []
    for index, (pair, name) in enumerate(zip(pairs, names, strict=True)):
        raise_if_cancelled(cancelled)
        path = paths[index]
        try:
            header = probe(path)
            calibration = resolver.resolve_spacing(
                path,
                header.spacing,
                header.spacing_source,
                mask_path=pair.mask,
                pixel_aspect_ratio=header.pixel_aspect_ratio,
            )
            for frame in range(header.frames) if header.frames > 1 else [None]:
                mask_file = _read_mask_file(pair, frame, read_as, protocol)
                frame_name = name if frame is None else f"{name}, frame {frame}"
                measurements = CaseMeasurements(
                    frame_name,
                    path,
                    *calibration,
                    mask_file.class_names or class_names,
                    frame=frame,
                )
                pixels = read_image(path, frame).pixels if pair.mask != path else None
                measurements.measure_mask(mask_file.to_labelled_mask(), pixels, protocol)
                results.append(measurements)
        except FreqsegError as error:
            results.append(CaseMeasurements(name, path, error=str(error)))
        on_progress(Progress(index + 1, len(pairs)))
    return results


def _read_mask_file(
    pair: ImageMaskPair, frame: int | None, read_as: ReadAs | None, protocol: str | None
) -> MaskFile:
    try:
        if pair.mask == pair.image:
            return read_mask(pair.image, frame=frame, read_as=read_as)
        return read_pair_mask(pair, frame, read_as)
    except AmbiguousMask as error:
        # The echo protocol states that the labels are classes.
        if protocol == "echo" and read_as is None and "labels" in error.choices:
            return _read_mask_file(pair, frame, "labels", protocol)
        raise


def _pair_masks_with_images(masks: Path, images: Path | None) -> list[ImageMaskPair]:
    """Return a pair for every mask. A mask without an image is paired with itself."""
    directories = (images, masks) if images else (masks, None)
    image_pairs = pair_images(*directories)
    pairs = [pair for pair in image_pairs if pair.mask]
    if images and not pairs:
        raise FreqsegError(f"{masks}: contains no mask named like an image in {images}")
    pairs += [ImageMaskPair(path, path) for path in find_unpaired_masks(*directories)]
    # If no name identifies a file as a mask, all files are masks, as the argument says.
    pairs = pairs or [ImageMaskPair(pair.image, pair.image) for pair in image_pairs]
    if not pairs:
        raise FreqsegError(f"{masks}: contains no masks")
    return pairs
