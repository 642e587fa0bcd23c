from .formats.base import Exporter as Exporter
from .formats.registry import FORMATS as FORMATS
from .index import EXPORT_INDEX_FILE as EXPORT_INDEX_FILE
from .pipeline import ExportResult as ExportResult, export_study as export_study
from .pseudonym_key import write_pseudonym_key as write_pseudonym_key
