"""Loading a model from any of its sources."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from freqseg.errors import FreqsegError
from freqseg.inference.backends.base import ModelSource
from freqseg.inference.ensembles import Ensemble
from freqseg.inference.interchange.importing import import_model, is_external_model
from freqseg.inference.model import Model
from freqseg.models import find_model, read_card


def load_model(
    source: str | Path | Model | Callable[..., Any] | list[Any] | tuple[Any, ...],
    device: str = "auto",
    fast: bool = True,
    *,
    backend: str = "auto",
    **import_options: Any,
) -> Model:
    """Load a model by bundled name, directory or Hugging Face id; a list gives an ensemble.

    Any source of `import_model` also works, with that function's `import_options`. `backend` is
    "onnx", "torch" or "eager". `fast=False` selects "eager": fp32, with the layers as trained.
    """
    if isinstance(source, Model):
        return source
    if isinstance(source, list | tuple):
        return Ensemble(
            [load_model(item, device, fast, backend=backend, **import_options) for item in source]
        )
    if is_external_model(source):
        return import_model(source, device=device, **import_options)
    directory = find_model(source)  # type: ignore[arg-type]
    if import_options:
        raise FreqsegError(f"{source}: has a model card, so {min(import_options)} does not apply")
    card = read_card(directory)
    return Model(card, ModelSource(card, directory), device, fast, backend)
