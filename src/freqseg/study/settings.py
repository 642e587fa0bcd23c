"""The typed settings of a study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from freqseg.images import ReadAs


@dataclass(frozen=True)
class StudySettings:
    """A snapshot of the `settings` table. `Study.save_settings` takes the same field names."""

    id: str
    """Shared by all copies of the study."""
    secret: str
    """The key of the pseudonyms in exports."""
    location: str
    """The study's directory when it was last opened; for a replica, the remote directory."""
    classes: Sequence[str] = ()
    """Empty until the classes are named; see `Study.classes`."""
    class_colours: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """8-bit RGB by class name."""
    has_instances: bool = False
    """Whether a label is an object of any class, and not a class."""
    mask_legend: Mapping[str, int] = field(default_factory=dict)
    """The label of each "#rrggbb" colour or grey level in the masks imported so far."""
    read_as: ReadAs | None = None
    """The user's latest answer to an ambiguous mask."""
    import_format: str = ""
    """The annotation format of the latest import, which the GUI proposes for the export."""
    last_case: str = ""
    """The id of the case that was last displayed."""
    model: str | None = None
    """The name or directory of the selected model."""
    is_learning: bool = True
    """Whether the GUI updates the study's model after each sign-off."""
    is_new_task: bool = False
    """Whether the user has named the classes of a task that is learned without `model`."""
    slides: Sequence[str] = ()
    """The paths of the slides that an implicit study covers, which may have no case yet."""
    privacy: Mapping[str, Any] = field(default_factory=dict)
    """The fields of `PrivacySettings`."""
    fine_tuning: Mapping[str, Any] | None = None
    """The GUI's record of its latest fine-tuning run."""
    display: Mapping[str, Any] = field(default_factory=dict)
    """The GUI's choice of channels and intensity window."""
    protocol: str | None = None
    """The measurement protocol; None selects it by the classes, and "" selects none."""
    echo_marks: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """The "view" and "phase" that the user has set, by case id."""
    split_rules: Mapping[str, Any] = field(default_factory=lambda: {"chosen": "", "rules": {}})
    """The fields of `SplitRules` under "rules", and their timestamp under "chosen"."""
    leakage_cache_key: str | None = None
    """A digest of the inputs from which the stored leakage groups were computed."""
    replica_id: str = ""
    """The prefix of the snapshots that a replica pushes."""
