from .class_matching import match_classes as match_classes, remap_class_labels as remap_class_labels
from .overlap import compute_dice as compute_dice, compute_mean_dice as compute_mean_dice
from .registry import (
    METRICS as METRICS,
    MetricScores as MetricScores,
    average_scores as average_scores,
    check_metric_names as check_metric_names,
    score_labels as score_labels,
)
from .statistics.agreement import compute_cohen_kappa as compute_cohen_kappa
from .statistics.bootstrap import (
    compute_bootstrap_interval as compute_bootstrap_interval,
    compute_grouped_interval as compute_grouped_interval,
)
from .statistics.correlation import (
    Correlation as Correlation,
    compute_spearman_correlation as compute_spearman_correlation,
)
from .statistics.significance import (
    apply_holm_correction as apply_holm_correction,
    run_anova_with_dunnett as run_anova_with_dunnett,
    run_paired_tests as run_paired_tests,
)
from .surface_distances import (
    compute_hd95 as compute_hd95,
    resolve_pixel_size as resolve_pixel_size,
)
