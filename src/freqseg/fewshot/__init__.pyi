from .fitting import fit_few_shot as fit_few_shot
from .learner import FewShotLearner as FewShotLearner
from .scribbles import ScribbleSegmenter as ScribbleSegmenter
from .study_learner import StudyLearner as StudyLearner
from .study_state import (
    MIN_CORRECTED_MASK_COUNT as MIN_CORRECTED_MASK_COUNT,
    LearningUpdate as LearningUpdate,
    ProposalScore as ProposalScore,
    count_corrected_masks as count_corrected_masks,
    find_learned_model as find_learned_model,
    list_proposal_scores as list_proposal_scores,
    save_learned_model as save_learned_model,
)
