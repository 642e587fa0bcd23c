"""An adapted model in memory, which is saved together with its base model."""

import shutil
from pathlib import Path

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.filesystem import atomic_write_directory
from freqseg.inference import AdaptedSource, Model
from freqseg.models import BASE_DIRECTORY, CARD_FILE, Card, list_model_files, save_model
from freqseg.networks import FewShotNetwork


class AdaptedModel(Model):
    def __init__(
        self, card: Card, corrector: FewShotNetwork, base_model: Model, device: str
    ) -> None:
        source = AdaptedSource(
            card, network=corrector, base_card=base_model.card, base_backend=base_model.backend
        )
        super().__init__(card, source, device)
        self.base_model = base_model

    def save(self, directory: str | Path) -> Card:
        """Write a model directory, which must be new, empty or a model's. Return its card."""
        directory = Path(directory)
        if not (directory / CARD_FILE).exists() and any(directory.glob("*")):
            raise FreqsegError(f"{directory}: is neither empty nor a model; not overwritten")
        with wrap_errors(directory, "could not be written"):
            with atomic_write_directory(directory / BASE_DIRECTORY) as staging_directory:
                self._save_base_model(staging_directory)
            return save_model(directory, self.card, self.source.get_network())

    def _save_base_model(self, output_directory: Path) -> None:
        source = self.base_model.source
        # Without `fast`, the user may have changed the module since it was loaded.
        if source.directory is None or (source.network and not self.base_model.fast):
            self.base_model.save(output_directory)
            return
        for path in list_model_files(source.directory):
            output_path = output_directory / path.relative_to(source.directory)
            output_path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, output_path)
