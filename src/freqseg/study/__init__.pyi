from .cases import (
    ImageMetadata as ImageMetadata,
    add_cases as add_cases,
    apply_image_metadata as apply_image_metadata,
    find_case_id as find_case_id,
    find_image_in_directory as find_image_in_directory,
    get_case as get_case,
    list_all_cases as list_all_cases,
    load_case_image as load_case_image,
    read_case_image as read_case_image,
    read_image_at as read_image_at,
    set_groups as set_groups,
    set_pixel_spacings as set_pixel_spacings,
    set_splits as set_splits,
    update_image_metadata as update_image_metadata,
)
from .classes import (
    MaskClass as MaskClass,
    add_class as add_class,
    list_classes as list_classes,
    propose_classes as propose_classes,
    remove_last_class as remove_last_class,
    update_class as update_class,
)
from .identifiers import IdentifierDetector as IdentifierDetector
from .implicit_studies import (
    OpenResult as OpenResult,
    open_import_study as open_import_study,
    open_paths as open_paths,
    open_pixels as open_pixels,
    open_slide_study as open_slide_study,
)
from .importing.images import import_images as import_images
from .importing.inputs import list_image_locations as list_image_locations
from .importing.preview import (
    ImportPreview as ImportPreview,
    ImportQuestion as ImportQuestion,
    PreviewSample as PreviewSample,
    preview_import as preview_import,
)
from .importing.result import ImportResult as ImportResult
from .importing.tables import (
    apply_group_table as apply_group_table,
    apply_spacing_table as apply_spacing_table,
)
from .listing import (
    count_cases_by_status as count_cases_by_status,
    get_adjacent_case as get_adjacent_case,
    list_cases as list_cases,
    matches_query as matches_query,
)
from .multiframe import (
    compute_frame_areas as compute_frame_areas,
    list_cases_in_file as list_cases_in_file,
    load_corrected_levels as load_corrected_levels,
    load_corrected_stack as load_corrected_stack,
    open_region as open_region,
)
from .new_task import start_new_task as start_new_task
from .prediction_stores import (
    find_prediction_store as find_prediction_store,
    get_prediction_store_path as get_prediction_store_path,
)
from .privacy import (
    PrivacySettings as PrivacySettings,
    RedactionRegion as RedactionRegion,
    check_no_burned_in_text as check_no_burned_in_text,
    compute_pseudonym as compute_pseudonym,
    declares_burned_in_text as declares_burned_in_text,
    get_case_pseudonym as get_case_pseudonym,
    list_redaction_preview_cases as list_redaction_preview_cases,
    redact_regions as redact_regions,
)
from .propagation import (
    Proposal as Proposal,
    StudyPropagationResult as StudyPropagationResult,
    find_frames_to_update as find_frames_to_update,
    is_keyframe as is_keyframe,
    load_proposals as load_proposals,
    propagate_in_study as propagate_in_study,
)
from .purging import purge_case as purge_case
from .records import (
    COMMENT_VERDICT as COMMENT_VERDICT,
    DEFAULT_CLASS_NAME as DEFAULT_CLASS_NAME,
    EXPORTABLE_STATUSES as EXPORTABLE_STATUSES,
    SIGNED_OFF_STATUSES as SIGNED_OFF_STATUSES,
    VERDICTS as VERDICTS,
    Case as Case,
    CaseOrder as CaseOrder,
    CaseQuery as CaseQuery,
    Decision as Decision,
    ImageLocation as ImageLocation,
    Reading as Reading,
    Revision as Revision,
    RevisionKind as RevisionKind,
    Status as Status,
    can_prediction_replace as can_prediction_replace,
    compute_mask_digest as compute_mask_digest,
    compute_pixel_digest as compute_pixel_digest,
    format_local_time as format_local_time,
    generate_id as generate_id,
    get_timestamp as get_timestamp,
)
from .relinking import RelinkResult as RelinkResult, relink_images as relink_images
from .review.agreement import (
    CaseAgreement as CaseAgreement,
    StudyAgreement as StudyAgreement,
    compute_case_agreement as compute_case_agreement,
    compute_study_agreement as compute_study_agreement,
)
from .review.decisions import (
    ReviewState as ReviewState,
    add_comment as add_comment,
    get_active_decision as get_active_decision,
    list_decisions as list_decisions,
    list_review_states as list_review_states,
    record_decision as record_decision,
    withdraw_decision as withdraw_decision,
)
from .review.history import HistoryEvent as HistoryEvent, list_case_history as list_case_history
from .review.predictions import (
    Prediction as Prediction,
    load_prediction as load_prediction,
    save_prediction as save_prediction,
)
from .review.revisions import (
    Edit as Edit,
    convert_to_labels as convert_to_labels,
    get_revision as get_revision,
    list_prediction_digests as list_prediction_digests,
    list_revisions as list_revisions,
    load_current_mask as load_current_mask,
    load_labelled_mask as load_labelled_mask,
    load_mask as load_mask,
    save_edit as save_edit,
)
from .review.write_queue import WriteQueue as WriteQueue
from .revision_origin import RevisionOrigin as RevisionOrigin
from .selection import (
    ExportCase as ExportCase,
    ImageChangedError as ImageChangedError,
    format_location_suffix as format_location_suffix,
    select_export_cases as select_export_cases,
)
from .settings import StudySettings as StudySettings
from .splits.assignment import (
    assign_and_store_splits as assign_and_store_splits,
    assign_learning_splits as assign_learning_splits,
    save_split_rules as save_split_rules,
    split_study as split_study,
)
from .splits.evidence import describe_group_evidence as describe_group_evidence
from .splits.leakage_groups import (
    invalidate_leakage_groups as invalidate_leakage_groups,
    read_split_members as read_split_members,
)
from .splits.planning import (
    FOLD_COUNT as FOLD_COUNT,
    ConflictResolution as ConflictResolution,
    SplitAssignment as SplitAssignment,
)
from .splits.rules import SplitRules as SplitRules, read_split_rules as read_split_rules
from .splits.summary import SplitSummary as SplitSummary
from .storage.case_table import (
    get_or_insert_case as get_or_insert_case,
    normalize_search_text as normalize_search_text,
    update_case as update_case,
)
from .storage.compression import compress_array as compress_array
from .storage.connection import StorageError as StorageError, insert_row as insert_row
from .storage.database import STUDY_FILE as STUDY_FILE, Study as Study, is_study as is_study
from .storage.split_tables import SplitMember as SplitMember
from .sync.merging import MergeResult as MergeResult, merge_studies as merge_studies
from .sync.replicas import (
    get_remote_directory as get_remote_directory,
    merge_incoming_snapshots as merge_incoming_snapshots,
    open_study as open_study,
    push_snapshot as push_snapshot,
)
