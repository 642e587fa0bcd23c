from .contours import (
    DEFAULT_HARMONICS as DEFAULT_HARMONICS,
    drag_boundary as drag_boundary,
    smooth as smooth,
)
from .ellipses import Ellipse as Ellipse, draw_ellipse as draw_ellipse, fit_ellipse as fit_ellipse
from .intensity import (
    DEFAULT_WAND_TOLERANCE as DEFAULT_WAND_TOLERANCE,
    magic_wand as magic_wand,
    threshold_brush as threshold_brush,
)
from .manual_edits import ManualEditTracker as ManualEditTracker
from .morphology import (
    drop_specks as drop_specks,
    fill_holes as fill_holes,
    grow as grow,
    keep_largest as keep_largest,
    shrink as shrink,
)
from .objects import (
    delete_object as delete_object,
    merge as merge,
    revert as revert,
    split as split,
)
from .patches import (
    EMPTY_WINDOW as EMPTY_WINDOW,
    Patch as Patch,
    Point as Point,
    Points as Points,
    Window as Window,
    create_empty_patch as create_empty_patch,
    crop_patch_to_changes as crop_patch_to_changes,
    extend_patch as extend_patch,
    find_bounding_window as find_bounding_window,
    get_full_window as get_full_window,
    get_window_origin as get_window_origin,
    pad_window as pad_window,
    preserve_ignored_pixels as preserve_ignored_pixels,
    preserve_pixels as preserve_pixels,
    translate_window as translate_window,
    union_windows as union_windows,
)
from .prompts import Box as Box, Click as Click, Prompt as Prompt, Stroke as Stroke
from .propagation.next_frame import carry as carry, follow_motion as follow_motion
from .propagation.sequence import (
    MIN_PROPAGATION_CONFIDENCE as MIN_PROPAGATION_CONFIDENCE,
    iterate_propagated_frames as iterate_propagated_frames,
)
from .rasterization import draw_line as draw_line
from .refiner.crop_selection import (
    CROP_SCALE as CROP_SCALE,
    resample_mask_crop as resample_mask_crop,
    select_enclosing_crop as select_enclosing_crop,
)
from .refiner.inputs import (
    RefinerInput as RefinerInput,
    find_bounding_box as find_bounding_box,
    select_marked_components as select_marked_components,
)
from .refiner.refinement import (
    create_patch_from_logits as create_patch_from_logits,
    create_refiner_input as create_refiner_input,
    refine_mask as refine_mask,
)
from .regions import (
    find_nearest_label as find_nearest_label,
    get_label_at as get_label_at,
    get_pixel_index as get_pixel_index,
)
from .snapping import is_loop as is_loop, snap_line as snap_line, snap_to_edge as snap_to_edge
