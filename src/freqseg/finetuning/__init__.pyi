from .activation import ActivationResult as ActivationResult, activate_model as activate_model
from .model_directories import (
    add_recent_model as add_recent_model,
    create_model_directory as create_model_directory,
    get_user_models_directory as get_user_models_directory,
)
from .plan import (
    TOO_FEW_GROUPS_MESSAGE as TOO_FEW_GROUPS_MESSAGE,
    FineTuningPlan as FineTuningPlan,
    FineTuningSettings as FineTuningSettings,
    validate_fine_tuning_settings as validate_fine_tuning_settings,
)
from .progress import (
    FineTuningProgress as FineTuningProgress,
    TrainingCurvePoint as TrainingCurvePoint,
    read_fine_tuning_progress as read_fine_tuning_progress,
    write_fine_tuning_progress as write_fine_tuning_progress,
)
from .result import CaseDiceScores as CaseDiceScores, FineTuningResult as FineTuningResult
from .run import fine_tune as fine_tune
from .verified_masks import find_test_set_warning as find_test_set_warning
