from .blocks import (
    Block as Block,
    Card as Card,
    Heading as Heading,
    Paragraph as Paragraph,
    Table as Table,
)
from .document import DOCUMENT_EXTENSIONS as DOCUMENT_EXTENSIONS, write_document as write_document
from .figures import (
    FIGURE_EXTENSIONS as FIGURE_EXTENSIONS,
    FIGURE_STYLE as FIGURE_STYLE,
    create_figure as create_figure,
    escape_mathtext as escape_mathtext,
    save_figure as save_figure,
    save_figure_formats as save_figure_formats,
    write_figure as write_figure,
)
from .grid import (
    GridColumn as GridColumn,
    check_grid_width as check_grid_width,
    write_grid_figure as write_grid_figure,
)
from .grid_cells import GridCell as GridCell
from .overlays import (
    FALSE_NEGATIVE_COLOUR as FALSE_NEGATIVE_COLOUR,
    FALSE_POSITIVE_COLOUR as FALSE_POSITIVE_COLOUR,
    TRUE_POSITIVE_COLOUR as TRUE_POSITIVE_COLOUR,
    create_outline_panel as create_outline_panel,
    draw_label as draw_label,
    draw_polyline as draw_polyline,
    render_error_overlay as render_error_overlay,
    render_outline_overlay as render_outline_overlay,
)
from .pages import (
    encode_figure_url as encode_figure_url,
    encode_image_url as encode_image_url,
    encode_jpeg as encode_jpeg,
    format_number as format_number,
    write_html_page as write_html_page,
)
from .panels import (
    LINE_MARKERS as LINE_MARKERS,
    FigurePanel as FigurePanel,
    HeatmapPanel as HeatmapPanel,
    ImagePanel as ImagePanel,
    LineChartPanel as LineChartPanel,
    LineSeries as LineSeries,
    format_css_colour as format_css_colour,
    get_line_colour as get_line_colour,
)
