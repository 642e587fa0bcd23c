"""A model as the GUI process knows it: its card, without the weights."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from freqseg.models import Card, find_model, read_card


@dataclass(frozen=True)
class SelectedModel:
    source: str
    """A bundled model's name, or a path."""
    directory: Path
    card: Card

    @classmethod
    def from_source(cls, source: str) -> Self:
        directory = find_model(source)
        return cls(source, directory, read_card(directory))

    def find_missing_downloads(self) -> dict[str, int]:
        """Return the megabytes of each hub file that the model needs and that is not cached."""
        return self.card.create_network_config().find_missing_downloads()

    def is_source_of(self, model_identity: str) -> bool:
        """Return whether `model_identity` names this model, with these or earlier weights."""
        return model_identity.rpartition("@")[0] == self.card.name
