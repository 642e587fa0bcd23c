from .array_inputs import (
    read_probability_map as read_probability_map,
    threshold_probability as threshold_probability,
)
from .batch import evaluate as evaluate
from .ground_truth import GroundTruth as GroundTruth
from .measurements import (
    MEASUREMENTS as MEASUREMENTS,
    Measurement as Measurement,
    MeasurementSpec as MeasurementSpec,
    measure as measure,
    visible_field as visible_field,
)
from .pixel_spacing import (
    SpacingOption as SpacingOption,
    SpacingResolver as SpacingResolver,
    check_tolerance as check_tolerance,
    select_common_unit as select_common_unit,
)
from .protocols.base import (
    Caliper as Caliper,
    ClassAnalysis as ClassAnalysis,
    MeasurementProtocol as MeasurementProtocol,
    ProtocolFrame as ProtocolFrame,
    ProtocolResult as ProtocolResult,
    Quantity as Quantity,
    get_class_name as get_class_name,
)
from .protocols.echo_exams import PHASES as PHASES, VIEWS as VIEWS
from .protocols.registry import (
    PROTOCOLS as PROTOCOLS,
    get_protocol as get_protocol,
    suggest_protocol as suggest_protocol,
)
from .results import EvaluationResult as EvaluationResult
from .sensitivity import (
    CaseSensitivity as CaseSensitivity,
    SensitivityPoint as SensitivityPoint,
    compute_sensitivity_curves as compute_sensitivity_curves,
    deduplicate_model_names as deduplicate_model_names,
    describe_excluded_cases as describe_excluded_cases,
    score_sweep as score_sweep,
)
