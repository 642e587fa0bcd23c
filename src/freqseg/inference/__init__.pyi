from .backends.adapted_backend import (
    AdaptedSource as AdaptedSource,
    convert_to_base_logits as convert_to_base_logits,
    predict_with_base as predict_with_base,
)
from .backends.devices import (
    CPU_DEVICE as CPU_DEVICE,
    get_device_name as get_device_name,
    has_native_bfloat16 as has_native_bfloat16,
    select_device as select_device,
)
from .backends.onnx_graphs import get_graph_name as get_graph_name, load_graph as load_graph
from .backends.onnx_session import OnnxSession as OnnxSession
from .backends.onnx_tracing import trace_module as trace_module
from .backends.optimization import OptimizedNetwork as OptimizedNetwork
from .backends.registry import (
    BACKENDS as BACKENDS,
    get_unused_gpu_warning as get_unused_gpu_warning,
)
from .batches import (
    BatchResult as BatchResult,
    find_batch_inputs as find_batch_inputs,
    segment_files as segment_files,
)
from .cluster import on_cluster as on_cluster
from .ensembles import Ensemble as Ensemble
from .execution.jobs import LocalRunner as LocalRunner, Runner as Runner
from .execution.provenance import (
    is_result_of_input as is_result_of_input,
    read_provenance as read_provenance,
)
from .inputs import convert_to_array as convert_to_array, load_pixels as load_pixels
from .interchange.exporting import export_model as export_model
from .interchange.importing import (
    import_model as import_model,
    inspect_model as inspect_model,
    is_external_model as is_external_model,
)
from .interchange.options import (
    ACTIVATIONS as ACTIVATIONS,
    NORMALIZATIONS as NORMALIZATIONS,
    ImportOptions as ImportOptions,
    ModelInspection as ModelInspection,
)
from .loading import load_model as load_model
from .map_files import write_maps as write_maps
from .model import Model as Model
from .result import (
    DEFAULT_THRESHOLD as DEFAULT_THRESHOLD,
    MAX_IN_DISTRIBUTION_SCORE as MAX_IN_DISTRIBUTION_SCORE,
    Map as Map,
    Result as Result,
    check_threshold as check_threshold,
)
from .seen_images import find_seen_images as find_seen_images
from .slides import segment_slide as segment_slide
from .stacks import StackPredictions as StackPredictions, segment_stack as segment_stack
from .uncertainty import (
    Assessment as Assessment,
    compute_ood_score as compute_ood_score,
    compute_soft_uncertainty as compute_soft_uncertainty,
    create_assessment as create_assessment,
    estimate_uncertainty as estimate_uncertainty,
)
from .worker import (
    STOP_FILE as STOP_FILE,
    MonitoredWorker as MonitoredWorker,
    Priority as Priority,
    Worker as Worker,
    write_worker_progress as write_worker_progress,
)
