from .card import (
    BASE_DIRECTORY as BASE_DIRECTORY,
    CARD_FILE as CARD_FILE,
    NNUNET_DIRECTORY as NNUNET_DIRECTORY,
    ONNX_FILE as ONNX_FILE,
    WEIGHTS_FILE as WEIGHTS_FILE,
    Card as Card,
    DataSource as DataSource,
    Description as Description,
    ExtraView as ExtraView,
    Outputs as Outputs,
    Preprocessing as Preprocessing,
    Score as Score,
    list_model_files as list_model_files,
    read_card as read_card,
    write_card as write_card,
)
from .input_distribution import InputDistribution as InputDistribution
from .lookup import (
    find_bundled_models as find_bundled_models,
    find_model as find_model,
    list_models as list_models,
)
from .postprocessing import postprocess_outputs as postprocess_outputs
from .preprocessing import (
    Crop as Crop,
    create_network_input as create_network_input,
    is_featureless as is_featureless,
    select_crop as select_crop,
)
from .suggestion import find_fitting_model as find_fitting_model, suggest_model as suggest_model
from .weight_files import (
    read_verified_file as read_verified_file,
    read_weight_arrays as read_weight_arrays,
)
from .weights import (
    build_card_network as build_card_network,
    load_network as load_network,
    read_weights as read_weights,
    save_model as save_model,
    write_weights as write_weights,
)
