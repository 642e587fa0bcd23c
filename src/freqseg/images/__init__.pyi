from .colours import (
    BLUE as BLUE,
    COLOURS_BY_NAME as COLOURS_BY_NAME,
    GREEN as GREEN,
    LABEL_COLOURS as LABEL_COLOURS,
    ORANGE as ORANGE,
    PURPLE as PURPLE,
    SKY_BLUE as SKY_BLUE,
    VERMILION as VERMILION,
    YELLOW as YELLOW,
    Colour as Colour,
    get_label_colour as get_label_colour,
)
from .discovery import (
    LABEL_STUDIO_BRUSH_PATTERN as LABEL_STUDIO_BRUSH_PATTERN,
    SkippedFile as SkippedFile,
    find_images as find_images,
    find_skipped_files as find_skipped_files,
    find_stack_path as find_stack_path,
    list_image_files as list_image_files,
    list_zarr_label_images as list_zarr_label_images,
    locate_slice as locate_slice,
    separate_masks as separate_masks,
)
from .field_of_view import detect_field_of_view as detect_field_of_view
from .filenames import (
    IMAGE_EXTENSIONS as IMAGE_EXTENSIONS,
    get_image_extension as get_image_extension,
    get_image_stem as get_image_stem,
    get_natural_sort_key as get_natural_sort_key,
    has_dicom_name_or_signature as has_dicom_name_or_signature,
    is_image_directory_name as is_image_directory_name,
    is_mask_directory_name as is_mask_directory_name,
    normalize_name as normalize_name,
    parse_split_name as parse_split_name,
    strip_image_affix as strip_image_affix,
    strip_mask_affix as strip_mask_affix,
)
from .formats import (
    DICOM_EXTENSIONS as DICOM_EXTENSIONS,
    MASK_METADATA_KEY as MASK_METADATA_KEY,
    PILLOW_EXTENSIONS as PILLOW_EXTENSIONS,
    VOLUME_EXTENSIONS as VOLUME_EXTENSIONS,
    is_dicom_file as is_dicom_file,
    is_slicer_segmentation as is_slicer_segmentation,
    is_zarr_directory as is_zarr_directory,
)
from .geometry import RAS_TO_LPS as RAS_TO_LPS, VoxelGrid as VoxelGrid
from .hashing.duplicate_search import find_duplicate_pairs as find_duplicate_pairs
from .hashing.hashes import (
    HASH_INPUT_SIZE as HASH_INPUT_SIZE,
    MAX_DUPLICATE_DISTANCE as MAX_DUPLICATE_DISTANCE,
    compute_perceptual_hash as compute_perceptual_hash,
    compute_thumbnail as compute_thumbnail,
    decode_hashes as decode_hashes,
    find_matching_hashes as find_matching_hashes,
)
from .intensity import (
    Window as Window,
    apply_window as apply_window,
    render_channels as render_channels,
)
from .label_store import (
    EDITED_ATTRIBUTE as EDITED_ATTRIBUTE,
    LABEL_CHUNK_SIZE as LABEL_CHUNK_SIZE,
    compute_pyramid_shapes as compute_pyramid_shapes,
    create_label_store as create_label_store,
    get_frames_per_chunk as get_frames_per_chunk,
    open_label_levels as open_label_levels,
    open_zarr_group as open_zarr_group,
    read_region as read_region,
    read_zarr_attributes as read_zarr_attributes,
    write_label_levels as write_label_levels,
    write_region as write_region,
)
from .lazy import lazy_levels as lazy_levels, lazy_stack as lazy_stack
from .mask_writers import (
    find_mask_grid as find_mask_grid,
    save_mask as save_mask,
    write_png_mask as write_png_mask,
)
from .masks.conventions import (
    get_object_mask_path as get_object_mask_path,
    read_nnunet_convention as read_nnunet_convention,
)
from .masks.encoding import MaskEncoding as MaskEncoding, are_masks_equal as are_masks_equal
from .masks.labelled import IGNORE_LABEL as IGNORE_LABEL, LabelledMask as LabelledMask
from .masks.mask_file import (
    MaskFile as MaskFile,
    list_class_names as list_class_names,
    parse_read_as as parse_read_as,
)
from .masks.reading import read_mask as read_mask
from .masks.values import (
    MAX_LABEL as MAX_LABEL,
    AmbiguousMask as AmbiguousMask,
    ReadAs as ReadAs,
    validate_labels as validate_labels,
)
from .pixels import (
    compute_contrast_limits as compute_contrast_limits,
    convert_to_8bit as convert_to_8bit,
    resize_image as resize_image,
    resize_to_square_rgb as resize_to_square_rgb,
)
from .readers.base import (
    ImageHeader as ImageHeader,
    ImageKind as ImageKind,
    Region as Region,
    Spacing as Spacing,
    check_image_size as check_image_size,
    clip_region as clip_region,
)
from .readers.dicom_series import (
    DicomSeries as DicomSeries,
    find_dicom_series as find_dicom_series,
    list_dicom_series as list_dicom_series,
)
from .readers.dicom_spacing import get_functional_group as get_functional_group
from .reading import (
    DecodedImage as DecodedImage,
    read_default_windows as read_default_windows,
    read_format1_pixels as read_format1_pixels,
    read_image as read_image,
    read_source_pixels as read_source_pixels,
)
from .sources import (
    close_readers as close_readers,
    frame_times as frame_times,
    open_reader as open_reader,
    probe as probe,
)
from .stacks import (
    find_series_stack as find_series_stack,
    get_source_version as get_source_version,
    list_source_files as list_source_files,
)
