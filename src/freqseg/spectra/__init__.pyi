from .amplitude import (
    Spectrum as Spectrum,
    compute_log_amplitude as compute_log_amplitude,
    compute_phase as compute_phase,
)
from .filters import (
    Band as Band,
    Filter as Filter,
    FilterAction as FilterAction,
    FourierTransform as FourierTransform,
    transform_channels as transform_channels,
)
from .power import (
    RadialPower as RadialPower,
    compute_band_energy as compute_band_energy,
    compute_radial_power as compute_radial_power,
)
from .scales import (
    PER_IMAGE as PER_IMAGE,
    FrequencyScale as FrequencyScale,
    FrequencyUnit as FrequencyUnit,
    compute_wave_direction as compute_wave_direction,
)
from .sweeps import (
    REMOVAL_TITLES as REMOVAL_TITLES,
    RemovalMode as RemovalMode,
    SweepStep as SweepStep,
    downsample_to_input_size as downsample_to_input_size,
    sweep_bands as sweep_bands,
)
