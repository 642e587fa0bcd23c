"""Resolve a bundled name, a path or a Hugging Face id to a model directory."""

import re
from pathlib import Path

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.filesystem import RESOURCES
from freqseg.models.card import CARD_FILE, ONNX_FILE, WEIGHTS_FILE, Card, read_card

_MODEL_FILE_EXTENSIONS = (".json", ".safetensors")
_HUB_ID_PATTERN = re.compile(r"(?P<repository>\w[\w.-]*/[\w.-]+)(@(?P<revision>[\w.-]+))?")


def find_bundled_models() -> dict[str, Path]:
    card_paths = (RESOURCES / "models").glob(f"*/{CARD_FILE}")
    return dict(sorted((path.parent.name, path.parent) for path in card_paths))


def list_models() -> list[Card]:
    """Return the cards of the bundled models."""
    return [read_card(directory) for directory in find_bundled_models().values()]


def find_model(source: str | Path) -> Path:
    """Return a model's directory.

    A hub id, "owner/name" or "owner/name@revision", is downloaded unless "owner" is a directory.
    """
    bundled_directories = find_bundled_models()
    if isinstance(source, str) and source.lower() in bundled_directories:
        return bundled_directories[source.lower()]
    path = Path(source).expanduser()
    if path.is_dir():
        return path.resolve()
    if path.is_file():
        if path.suffix in _MODEL_FILE_EXTENSIONS and (path.parent / CARD_FILE).exists():
            return path.parent.resolve()
        raise FreqsegError(f"{source}: has no {CARD_FILE}; convert it with freqseg import-model")
    hub_id = _HUB_ID_PATTERN.fullmatch(source) if isinstance(source, str) else None
    # A mistyped name in an existing directory is not sent to the hub.
    if hub_id and not path.parent.exists():
        from huggingface_hub import snapshot_download

        with wrap_errors(source, "no such directory, and no such model could be downloaded"):
            snapshot = snapshot_download(
                hub_id["repository"],
                revision=hub_id["revision"],
                allow_patterns=[CARD_FILE, WEIGHTS_FILE, ONNX_FILE],
            )
        return Path(snapshot)
    names = ", ".join(bundled_directories)
    raise FreqsegError(f"{source}: no such model; give a directory, a hub id or {names}")
