from .comparison.ablation import ablate as ablate
from .comparison.run import compare as compare
from .correction.refiner.refinement import correct as correct
from .datasets.pairing import pair_images as pair_images
from .errors import FreqsegError as FreqsegError
from .evaluation.batch import evaluate as evaluate
from .evaluation.measurements import measure as measure
from .export.pipeline import export_study as export_study
from .fewshot import fit_few_shot as fit_few_shot
from .finetuning.run import fine_tune as fine_tune
from .images.label_store import read_region as read_region, write_region as write_region
from .images.mask_writers import save_mask as save_mask
from .images.masks.reading import read_mask as read_mask
from .images.masks.values import AmbiguousMask as AmbiguousMask
from .images.reading import read_image as read_image, read_source_pixels as read_source_pixels
from .images.sources import frame_times as frame_times, probe as probe
from .inference.batches import segment_files as segment_files
from .inference.cluster import on_cluster as on_cluster
from .inference.interchange.exporting import export_model as export_model
from .inference.interchange.importing import import_model as import_model
from .inference.loading import load_model as load_model
from .inference.model import Model as Model
from .inference.result import Result as Result
from .inference.slides import segment_slide as segment_slide
from .inference.stacks import segment_stack as segment_stack
from .inspection.activations import (
    compute_activations as compute_activations,
    compute_grad_cam as compute_grad_cam,
    list_layers as list_layers,
)
from .inspection.figure_export import export_figure as export_figure
from .inspection.run import run_knockouts as run_knockouts
from .models.lookup import list_models as list_models
from .progress import Cancelled as Cancelled, Progress as Progress
from .reports import measure_protocol as measure_protocol
from .reports.report_api import report as report
from .study.importing.images import import_images as import_images
from .study.splits.assignment import split_study as split_study
from .study.sync.replicas import open_study as open_study
from .tables.group_tables import groups_beside as groups_beside
from .tables.spacing_tables import spacings_beside as spacings_beside
from .training.recipe import load_recipe as load_recipe
from .training.run import train as train
from .writeback.pipeline import write_back as write_back

__version__: str
from .correction.propagation.sequence import propagate as propagate
