"""The published weights of RPFeaNet's frozen encoders: what they are and where to get them."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from safetensors import safe_open

from freqseg.errors import FreqsegError, wrap_errors

ENCODER_DIRECTORY_VARIABLE = "FREQSEG_ENCODERS"
_METADATA_TIMEOUT_SECONDS = 10
_log = logging.getLogger(__name__)
# Parts of timm's names for tensors, and what the publishers' files have in their place.
_HIERA_NAMES = {
    "patch_embed.proj": "patch_embed.projection",
    "norm": "layer_norm",
    "fc1": "proj_in",
    "fc2": "proj_out",
}
_CLIP_NAMES = {
    "cls_token": "class_embedding",
    "pos_embed": "positional_embedding",
    "patch_embed.proj": "conv1",
    "blocks": "transformer.resblocks",
    "norm_pre": "ln_pre",
    "norm.": "ln_post.",
    "norm": "ln_",
    "qkv.": "in_proj_",
    "attn.proj": "attn.out_proj",
    "fc1": "c_fc",
    "fc2": "c_proj",
}


@dataclass(frozen=True)
class PretrainedWeights:
    repository: str
    """Its id on the Hugging Face hub."""
    file: str
    megabytes: int
    architecture: str
    """timm's name for it."""
    revision: str
    """The commit to download, since a trained model only fits these exact weights."""
    key_prefix: str = ""
    key_replacements: Mapping[str, str] = field(default_factory=dict, compare=False)
    """With `key_prefix`, they convert timm's name of a tensor to its key in the file."""

    def read_arrays(self, shapes: Mapping[str, Sequence[int]]) -> dict[str, np.ndarray]:
        """Return the float32 tensors with timm's names and `shapes`, without importing torch."""
        path, arrays = self.fetch_file(), {}
        with (
            wrap_errors(path, f"not the weights of {self.repository}"),
            safe_open(path, "numpy") as file,
        ):
            for name, shape in shapes.items():
                key = name
                for part, replacement in self.key_replacements.items():
                    key = key.replace(part, replacement)
                array = file.get_tensor(self.key_prefix + key)
                # CLIP's class token and positions lack the leading axes.
                arrays[name] = array.reshape(shape).astype(np.float32, copy=False)
        return arrays

    def find_local_path(self) -> Path | None:
        """Return the file in FREQSEG_ENCODERS or in the hub's cache, without network access."""
        from huggingface_hub import try_to_load_from_cache

        if directory := os.environ.get(ENCODER_DIRECTORY_VARIABLE):
            path = Path(directory).expanduser() / self.repository / self.file
            if path.is_file():
                return path
        cached_path = try_to_load_from_cache(self.repository, self.file, revision=self.revision)
        return Path(cached_path) if isinstance(cached_path, str) else None

    def fetch_file(self) -> Path:
        """Return the local file, downloading it with a progress bar if necessary."""
        from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

        if path := self.find_local_path():
            return path
        if directory := os.environ.get(ENCODER_DIRECTORY_VARIABLE):
            raise FreqsegError(
                f"{Path(directory) / self.repository / self.file}: no such file; "
                f"put it there, or unset {ENCODER_DIRECTORY_VARIABLE} to have it downloaded"
            )
        _log.warning(
            "Downloading %s (%d MB) from huggingface.co, once", self.repository, self.megabytes
        )
        try:
            # Without a connection this fails at once; the download would retry for half a minute.
            # The default timeout can overflow the socket selector, so one is given.
            url = hf_hub_url(self.repository, self.file, revision=self.revision)
            get_hf_file_metadata(url, timeout=_METADATA_TIMEOUT_SECONDS)
            return Path(hf_hub_download(self.repository, self.file, revision=self.revision))
        except Exception as error:
            # The hub's own messages have several lines of advice on tokens and caches.
            cause = getattr(error, "strerror", None) or type(error).__name__
            raise FreqsegError(
                f"{self.repository}: {self.file} ({self.megabytes} MB) could not be downloaded "
                f"({cause}); connect to the internet, or set {ENCODER_DIRECTORY_VARIABLE} to a "
                f"directory that holds {self.repository}/{self.file}"
            ) from error


HIERA_WEIGHTS = {
    size: PretrainedWeights(
        f"facebook/sam2.1-hiera-{size}",
        "model.safetensors",
        megabytes,
        f"sam2_hiera_{size.replace('-', '_')}",
        revision,
        "vision_encoder.backbone.",
        _HIERA_NAMES,
    )
    for size, megabytes, revision in [
        ("tiny", 156, "de431c4043854a71d8101e17995dfe596bf101a5"),
        ("small", 184, "ee5bba1d82bb8749febdf90f45e84b687142ba03"),
        ("base-plus", 323, "b7320756a13354e7530a63935656d35b2f91a290"),
        ("large", 898, "665f8e2ad61cf5f53d65644ff27c8ee525124610"),
    ]
}
CLIP_WEIGHTS = {
    # OpenAI trained CLIP with QuickGELU, which timm's architecture of the repository's name lacks.
    "vit-b-16": PretrainedWeights(
        "timm/vit_base_patch16_clip_224.openai",
        "open_clip_model.safetensors",
        599,
        "vit_base_patch16_clip_quickgelu_224",
        "977e3dd0ec55ab8da155f2fbeb6b5f54948b6e3d",
        "visual.",
        _CLIP_NAMES,
    )
}
