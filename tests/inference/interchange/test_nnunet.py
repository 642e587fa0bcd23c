"""nnU-Net results directories. The prediction test requires the `nnunet` extra."""

import json
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
import torch
from PIL import Image
from support.images import create_blob

import freqseg
from freqseg.inference import inspect_model

ARCHITECTURE = {
    "n_stages": 2,
    "features_per_stage": [4, 8],
    "conv_op": "torch.nn.modules.conv.Conv2d",
    "kernel_sizes": [[3, 3]] * 2,
    "strides": [[1, 1], [2, 2]],
    "n_conv_per_stage": [1, 1],
    "n_conv_per_stage_decoder": [1],
}
UNET_CLASS = "dynamic_network_architectures.architectures.unet.PlainConvUNet"


def write_results(root, network_class=UNET_CLASS, labels=None, **overrides):
    directory = root / "Dataset001_Blobs" / "nnUNetTrainer__nnUNetPlans__2d"
    (directory / "fold_0").mkdir(parents=True)
    (directory / "fold_0" / "checkpoint_final.pth").touch()
    configuration = {
        "preprocessor_name": "DefaultPreprocessor",
        "patch_size": [32, 48],
        "median_image_size_in_voxels": [72, 96],
        "spacing": [1.0, 1.0],
        "normalization_schemes": ["ZScoreNormalization"] * 3,
        "use_mask_for_norm": [False] * 3,
        "architecture": {
            "network_class_name": network_class,
            "arch_kwargs": ARCHITECTURE,
            "_kw_requires_import": ["conv_op"],
        },
    }
    for name in ("data", "seg", "probabilities"):
        configuration[f"resampling_fn_{name}"] = "resample_data_or_seg_to_shape"
        configuration[f"resampling_fn_{name}_kwargs"] = {"is_seg": name == "seg", "order": 1}
    plans = {
        "dataset_name": "Dataset001_Blobs",
        "plans_name": "nnUNetPlans",
        "image_reader_writer": "NaturalImage2DIO",
        "transpose_forward": [0, 1, 2],
        "transpose_backward": [0, 1, 2],
        "foreground_intensity_properties_per_channel": {str(index): {} for index in range(3)},
        "configurations": {"2d": configuration | overrides},
    }
    dataset = {
        "channel_names": {"0": "R", "1": "G", "2": "B"},
        "labels": labels or {"background": 0, "blob": 1},
        "file_ending": ".png",
    }
    (directory / "plans.json").write_text(json.dumps(plans))
    (directory / "dataset.json").write_text(json.dumps(dataset))
    return directory


def test_pixel_space_model_states_every_setting(tmp_path):
    labels = {"background": 0, "wall": 2, "cavity": 1, "ignore": 3}
    inspection = inspect_model(write_results(tmp_path, labels=labels).parent)
    assert inspection.missing == []
    assert inspection.card.classes == ("cavity", "wall")
    assert not inspection.card.preprocessing.resize


def test_model_with_physical_spacing_requires_size(tmp_path):
    inspection = inspect_model(write_results(tmp_path, spacing=[0.3, 0.3]))
    assert (inspection.missing, inspection.suggested.size) == (["size"], 96)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"patch_size": [8, 8, 8]}, "only 2D"),
        ({"normalization_schemes": ["CTNormalization"]}, "Hounsfield"),
        ({"labels": {"background": 0, "whole": [1, 2]}}, "region-based"),
        ({"network_class": "other_package.Network"}, "only classes of torch.nn"),
    ],
)
def test_unsupported_model_raises(tmp_path, options, message):
    with pytest.raises(freqseg.FreqsegError, match=message):
        freqseg.load_model(write_results(tmp_path, **options))


@pytest.mark.skipif(find_spec("nnunetv2") is None, reason="requires the nnunet extra")
def test_command_writes_mask_of_nnunet_predictor(tmp_path):
    from dynamic_network_architectures.architectures.unet import PlainConvUNet

    torch.manual_seed(0)
    directory = write_results(tmp_path)
    network = PlainConvUNet(3, num_classes=2, **ARCHITECTURE | {"conv_op": torch.nn.Conv2d})
    network.decoder.seg_layers[0].bias.data.zero_()
    network.decoder.seg_layers[0].weight.data *= 100
    checkpoint = {
        "network_weights": network.state_dict(),
        "trainer_name": "nnUNetTrainer",
        "init_args": {"configuration": "2d"},
        "inference_allowed_mirroring_axes": (0, 1),
    }
    torch.save(checkpoint, directory / "fold_0" / "checkpoint_final.pth")
    Image.fromarray(create_blob(0)[0]).save(tmp_path / "a.png")
    # In a subprocess, because importing nnU-Net changes global state.
    script = f"""
import os, numpy, freqseg
from nnunetv2.imageio.natural_image_reader_writer import NaturalImage2DIO
os.chdir({str(tmp_path)!r})
model = freqseg.import_model({str(directory)!r}, "imported", device="cpu")
freqseg.segment_files(model, ["a.png"], "out")
inputs = NaturalImage2DIO().read_images(["a.png"])
numpy.save("expected.npy", model.backend._predictor.predict_single_npy_array(*inputs)[0])
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    expected = np.load(tmp_path / "expected.npy")
    assert 0.02 < expected.mean() < 0.98
    assert np.mean(freqseg.read_mask(tmp_path / "out" / "a.png").labels != expected) < 0.005
