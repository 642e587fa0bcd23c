"""Decoding one case of an import: its image, and its mask from a file or an annotation."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

from freqseg.datasets import AnnotatedImage, ImageMaskPair, read_pair_mask
from freqseg.errors import FreqsegError
from freqseg.images import AmbiguousMask, LabelledMask, ReadAs
from freqseg.study.cases import ImageMetadata, read_image_at
from freqseg.study.classes import MaskClass, create_classes
from freqseg.study.importing.inputs import CaseInput
from freqseg.study.records import ImageLocation


@dataclass(frozen=True)
class MaskOptions:
    read_as: ReadAs | None = None
    remembered_read_as: ReadAs | None = None
    """The answer from an earlier import, which applies only to a mask that is ambiguous."""
    legend: Mapping[str, int] = field(default_factory=dict)
    """The labels that earlier masks gave to colours and grey levels."""


@dataclass(frozen=True)
class LoadedMask:
    mask: LabelledMask
    file_name: str
    conversion: str = ""
    read_as: ReadAs | None = None
    legend: Mapping[str, int] = field(default_factory=dict)
    classes: list[MaskClass] = field(default_factory=list)
    """The classes that the mask file declares, if any."""
    overlap_pixel_count: int = 0
    hidden_object_count: int = 0


@dataclass
class LoadedCase:
    case_input: CaseInput
    metadata: ImageMetadata | None = None
    mask: LoadedMask | None = None
    error: FreqsegError | None = None


def load_case(case_input: CaseInput, options: MaskOptions) -> LoadedCase:
    """Decode `case_input`. An error is returned, together with whatever was decoded before it."""
    location, source = case_input
    loaded_case = LoadedCase(case_input)
    if source is None and location.frame is not None:
        return loaded_case  # The frames of a stack without masks are listed without being decoded.
    try:
        loaded_case.metadata = ImageMetadata.from_image(read_image_at(location))
        if isinstance(source, AnnotatedImage):
            loaded_case.mask = _render_annotation(source, loaded_case.metadata.shape)
        elif source:
            loaded_case.mask = _read_mask_file(source, location, options)
    except FreqsegError as error:
        loaded_case.error = error
    return loaded_case


def _render_annotation(image: AnnotatedImage, shape: tuple[int, int]) -> LoadedMask:
    rendered_mask = image.render_mask(shape)
    return LoadedMask(
        rendered_mask.mask,
        image.annotation_path.name,
        overlap_pixel_count=rendered_mask.overlap_pixel_count,
        hidden_object_count=rendered_mask.hidden_object_count,
    )


def _read_mask_file(
    pair: ImageMaskPair, location: ImageLocation, options: MaskOptions
) -> LoadedMask:
    read_file = partial(
        read_pair_mask, pair, location.frame, known_legend=options.legend, region=location.region
    )
    try:
        mask_file = read_file(read_as=options.read_as)
    except AmbiguousMask as error:
        if options.read_as or options.remembered_read_as not in error.choices:
            raise
        mask_file = read_file(read_as=options.remembered_read_as)
    return LoadedMask(
        mask_file.to_labelled_mask(),
        pair.mask_paths[0].name,
        mask_file.conversion,
        mask_file.read_as,
        mask_file.legend,
        create_classes(mask_file.class_names, mask_file.class_colours),
    )
