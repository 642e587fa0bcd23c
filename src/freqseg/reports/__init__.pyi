from .case_figure import (
    FIGURE_WIDTHS_MM as FIGURE_WIDTHS_MM,
    write_case_figure as write_case_figure,
)
from .case_images import render_case_outlines as render_case_outlines
from .case_measurements import CaseMeasurements as CaseMeasurements
from .figure_cases import (
    check_case_count as check_case_count,
    load_figure_cases as load_figure_cases,
    load_study_figure_case as load_study_figure_case,
)
from .figure_columns import (
    FigureModel as FigureModel,
    list_panel_titles as list_panel_titles,
    select_default_panels as select_default_panels,
)
from .file_measurements import measure_files as measure_files
from .frequency_figures import (
    build_sensitivity_rows as build_sensitivity_rows,
    create_energy_panel as create_energy_panel,
    create_map_panel as create_map_panel,
    create_power_chart as create_power_chart,
    create_sensitivity_chart as create_sensitivity_chart,
    create_spectrum_panel as create_spectrum_panel,
    format_map_title as format_map_title,
    is_amplitude_spectrum as is_amplitude_spectrum,
    write_power_table as write_power_table,
    write_sensitivity_tables as write_sensitivity_tables,
)
from .knockout_tables import (
    build_knockout_rows as build_knockout_rows,
    format_knockout_table as format_knockout_table,
    write_knockout_tables as write_knockout_tables,
)
from .live_results import LiveResults as LiveResults
from .output_paths import generate_sibling_paths as generate_sibling_paths
from .protocol_results import (
    get_study_protocol as get_study_protocol,
    measure_protocol as measure_protocol,
    set_echo_mark as set_echo_mark,
    summarize_protocol as summarize_protocol,
    write_protocol_table as write_protocol_table,
)
from .score_correlation import (
    PLOT_EXTENSIONS as PLOT_EXTENSIONS,
    correlate_scores as correlate_scores,
    write_correlation_plot as write_correlation_plot,
)
from .status_titles import get_status_title as get_status_title
from .study_measurements import (
    VerifiedCase as VerifiedCase,
    create_case_measurements as create_case_measurements,
    measure_study as measure_study,
    verify_cases as verify_cases,
)
from .study_report import (
    find_case_ids_by_name as find_case_ids_by_name,
    write_report as write_report,
)
