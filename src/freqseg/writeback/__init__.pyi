from .backup import roll_back as roll_back
from .pipeline import write_back as write_back
from .plan import ChangeKind as ChangeKind, MaskChange as MaskChange, WriteBackPlan as WriteBackPlan
from .record import (
    WriteBackRecord as WriteBackRecord,
    list_backups as list_backups,
    read_backup_record as read_backup_record,
)
