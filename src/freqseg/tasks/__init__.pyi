from .frequency import run_frequency_sweep as run_frequency_sweep
from .prediction import assess_image as assess_image
