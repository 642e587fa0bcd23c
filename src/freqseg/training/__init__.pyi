from .data import TrainingData as TrainingData
from .labelled_datasets import (
    LabelledDataset as LabelledDataset,
    LabelledExample as LabelledExample,
    convert_to_class_labels as convert_to_class_labels,
    read_labelled_dataset as read_labelled_dataset,
)
from .lightning_module import (
    SegmentationModule as SegmentationModule,
    TrainingProgress as TrainingProgress,
)
from .recipe import (
    Recipe as Recipe,
    list_bundled_recipes as list_bundled_recipes,
    load_recipe as load_recipe,
)
from .refiner.click_simulation import (
    find_optimal_click as find_optimal_click,
    sample_noisy_click as sample_noisy_click,
)
from .refiner.run import train_refiner as train_refiner
from .resuming import check_resume_compatibility as check_resume_compatibility
from .run import (
    CHECKPOINT_DIRECTORY as CHECKPOINT_DIRECTORY,
    HISTORY_FILE as HISTORY_FILE,
    train as train,
)
from .scoring import score_masks as score_masks
from .synthetic.generation import (
    plan_synthetic_cases as plan_synthetic_cases,
    write_synthetic_datasets as write_synthetic_datasets,
)
from .synthetic.phantom import write_phantom as write_phantom
from .synthetic.scenes import (
    SYNTHETIC_STAGES as SYNTHETIC_STAGES,
    simulate_trajectory as simulate_trajectory,
)
from .synthetic.settings import (
    PAPER_STAGES as PAPER_STAGES,
    MotionType as MotionType,
    SplitUnit as SplitUnit,
    SyntheticSettings as SyntheticSettings,
)
from .weight_transfer import (
    find_model_recipe as find_model_recipe,
    inherit_class_names as inherit_class_names,
)
