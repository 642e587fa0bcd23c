from .csv_parsing import CsvTable as CsvTable
from .csv_writer import write_csv as write_csv
from .file_tables import FileTable as FileTable, read_number_table as read_number_table
from .group_tables import groups_beside as groups_beside, read_group_table as read_group_table
from .spacing_tables import (
    read_spacing_table as read_spacing_table,
    spacings_beside as spacings_beside,
)
