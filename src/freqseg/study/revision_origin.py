"""The operations that create revisions, and the strings stored for them in `revisions.tool`."""

from enum import StrEnum
from typing import Self


class RevisionOrigin(StrEnum):
    """The values are part of the study format. `Edit.tool` may also be any other tool's name."""

    BRUSH = "brush"
    ERASER = "eraser"
    FILL = "fill"
    POLYGON = "polygon"
    SCRIPT = "script"
    SPLIT = "split"
    PROPAGATION = "carrying"
    NO_LESION = "no lesion"
    UNDO_REDO = "undo or redo"
    WITHDRAWAL = "take back"
    RESTORE = "restore"
    """Stored with a suffix that describes the restored revision."""
    OTHER = ""

    @classmethod
    def from_tool(cls, tool: str) -> Self:
        if tool.partition(" ")[0] == cls.RESTORE:
            return cls(cls.RESTORE)
        return cls(tool if tool in cls else cls.OTHER)
