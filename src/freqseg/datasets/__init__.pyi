from .annotations.annotation_set import (
    AmbiguousAnnotations as AmbiguousAnnotations,
    AnnotatedImage as AnnotatedImage,
    AnnotationClass as AnnotationClass,
    AnnotationSet as AnnotationSet,
)
from .annotations.discovery import find_annotations as find_annotations
from .annotations.geojson import SLIDE_REGION_SIZE as SLIDE_REGION_SIZE
from .annotations.registry import ANNOTATION_READERS as ANNOTATION_READERS
from .annotations.rendering import (
    RenderedMask as RenderedMask,
    describe_overlaps as describe_overlaps,
)
from .class_names import CLASSES_FILE as CLASSES_FILE, read_class_names as read_class_names
from .mask_merging import read_pair_mask as read_pair_mask
from .nnunet import (
    NNUNET_SPLITS_FILE as NNUNET_SPLITS_FILE,
    find_nnunet_directory as find_nnunet_directory,
    find_nnunet_splits_files as find_nnunet_splits_files,
    get_nnunet_case_name as get_nnunet_case_name,
)
from .pairing import (
    ImageMaskPair as ImageMaskPair,
    find_masks as find_masks,
    find_unpaired_masks as find_unpaired_masks,
    match_images_to_masks as match_images_to_masks,
    match_masks as match_masks,
    pair_files as pair_files,
    pair_images as pair_images,
)
from .public import (
    PUBLIC_DATASETS_DIRECTORY as PUBLIC_DATASETS_DIRECTORY,
    identify_public_dataset as identify_public_dataset,
    load_public_datasets as load_public_datasets,
)
from .splitting.adjacent_frames import (
    FrameDescriptor as FrameDescriptor,
    find_adjacent_frames as find_adjacent_frames,
)
from .splitting.assignment import (
    DEFAULT_SPLIT_FRACTIONS as DEFAULT_SPLIT_FRACTIONS,
    SPLIT_NAMES as SPLIT_NAMES,
    assign_folds as assign_folds,
    assign_groups as assign_groups,
    assign_splits as assign_splits,
    merge_duplicate_groups as merge_duplicate_groups,
)
from .splitting.groups import (
    GroupEvidence as GroupEvidence,
    collect_group_keys as collect_group_keys,
    join_by_keys as join_by_keys,
    merge_groups_by_name as merge_groups_by_name,
    strip_common_prefix as strip_common_prefix,
)
from .splitting.name_patterns import (
    GROUP_PATTERN_HELP as GROUP_PATTERN_HELP,
    compile_group_pattern as compile_group_pattern,
    format_truncated_list as format_truncated_list,
    match_group_pattern as match_group_pattern,
    preview_group_pattern as preview_group_pattern,
)
from .splitting.predefined import (
    SPLIT_PREFIX_PATTERN as SPLIT_PREFIX_PATTERN,
    find_predefined_folds as find_predefined_folds,
    find_predefined_split as find_predefined_split,
    parse_split_list_name as parse_split_list_name,
)
