from .activations import (
    compute_activations as compute_activations,
    compute_grad_cam as compute_grad_cam,
    compute_layer_map as compute_layer_map,
    find_layer as find_layer,
    list_layers as list_layers,
)
from .cases import (
    InspectionCase as InspectionCase,
    InspectionImage as InspectionImage,
    create_study_case as create_study_case,
)
from .discovery import find_inspection_cases as find_inspection_cases
from .experiments import (
    BandRemoval as BandRemoval,
    Experiment as Experiment,
    ExperimentOutput as ExperimentOutput,
    KnockOut as KnockOut,
    join_selectors as join_selectors,
)
from .figure_export import export_figure as export_figure
from .layers import (
    ACTIVATIONS_MAP as ACTIVATIONS_MAP,
    GRAD_CAM_MAP as GRAD_CAM_MAP,
    LayerInfo as LayerInfo,
    select_default_layer as select_default_layer,
)
from .model_input import ModelInput as ModelInput
from .run import (
    KnockOutResult as KnockOutResult,
    run_experiment as run_experiment,
    run_knockouts as run_knockouts,
)
