from .ablation import (
    ABLATION_TABLE_STEM as ABLATION_TABLE_STEM,
    AblationResult as AblationResult,
    ablate as ablate,
)
from .costs import count_gflops as count_gflops
from .options import Options as Options
from .publication_tables import create_cost_columns as create_cost_columns
from .report import COMPARISON_REPORT_FILE as COMPARISON_REPORT_FILE
from .results import (
    ComparisonResult as ComparisonResult,
    TableRow as TableRow,
    compute_means_by_key as compute_means_by_key,
)
from .run import compare as compare
from .selection import (
    get_reliability_warnings as get_reliability_warnings,
    select_examples as select_examples,
)
