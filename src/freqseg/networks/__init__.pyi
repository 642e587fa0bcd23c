from .blocks import resize_like as resize_like
from .config import (
    Knockouts as Knockouts,
    MapSpace as MapSpace,
    MapSpec as MapSpec,
    NetworkConfig as NetworkConfig,
    SwitchSpec as SwitchSpec,
)
from .fewshot.config import (
    DINOV2_WEIGHTS as DINOV2_WEIGHTS,
    LEARNED_NETWORKS as LEARNED_NETWORKS,
    AdaptedConfig as AdaptedConfig,
    FewShotConfig as FewShotConfig,
)
from .fewshot.head import (
    FeatureProjection as FeatureProjection,
    FewShotHead as FewShotHead,
    compute_colour_statistics as compute_colour_statistics,
    encode_colours as encode_colours,
)
from .fewshot.network import FewShotNetwork as FewShotNetwork
from .fewshot.zoom import (
    compute_window_side as compute_window_side,
    resize_images as resize_images,
    select_window as select_window,
)
from .funet.config import MASK_THRESHOLD as MASK_THRESHOLD
from .funet.spectrum import (
    compute_central_spectrum as compute_central_spectrum,
    reconstruct_image as reconstruct_image,
)
from .imported.config import (
    Activation as Activation,
    AdapterConfig as AdapterConfig,
    NnUNetConfig as NnUNetConfig,
    OnnxConfig as OnnxConfig,
)
from .imported.network import (
    AdaptedNetwork as AdaptedNetwork,
    select_mask_output as select_mask_output,
)
from .network import (
    NO_MAPS as NO_MAPS,
    LazyTensor as LazyTensor,
    MapRecorder as MapRecorder,
    Network as Network,
    convert_to_network_input as convert_to_network_input,
    evaluate_tensor as evaluate_tensor,
)
from .refiner import PROMPT_PLANES as PROMPT_PLANES, Refiner as Refiner
from .registry import (
    NETWORKS as NETWORKS,
    build_network as build_network,
    create_network_config as create_network_config,
)
from .rpfeanet.pretrained_weights import ENCODER_DIRECTORY_VARIABLE as ENCODER_DIRECTORY_VARIABLE
from .scan.arrays import scan_arrays as scan_arrays
from .scan.interface import selective_scan as selective_scan
from .scan.layer import get_scan_orders as get_scan_orders
from .scan.plain import plain_scan as plain_scan
