"""Whether FBE improves Dice: in domain, on external data sets, and under noise and blur.

Usage: python benchmarks/fbe_experiment.py DATA [EXTERNAL...] [--epochs N] [--seeds N] [--size S]

Every variant is trained on the train split of DATA, on the cached features of one frozen ImageNet
encoder. A seed gives all variants the same batches and the same initial weights in shared layers.
The final weights are scored, at the network's input size, on the test split of DATA and on an
even sample of each EXTERNAL directory. No setting is selected on any of them.
"""

import argparse
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch

from freqseg.comparison.perturbations import apply_perturbations
from freqseg.images import resize_to_square_rgb
from freqseg.metrics import compute_dice, compute_grouped_interval
from freqseg.networks import build_network, convert_to_network_input, create_network_config
from freqseg.training import read_labelled_dataset

WIDTHS = (16, 24, 32, 48)
BATCH_SIZE = 16
LEARNING_RATE = 3e-3
MAX_EXTERNAL_COUNT = 150
PERTURBATION_NAMES = ("noise 5%", "blur 1.00%")


@dataclass(frozen=True)
class Variant:
    settings: dict
    modulation_rate_factor: float
    """The learning rate of the FFT modulation, relative to the other layers'. 0 disables it."""


CONTROL = "Residual block only"
VARIANTS = {
    "No FBE": Variant({"fbe": False}, 0),
    CONTROL: Variant({}, 0),
    "FBE as published": Variant({}, 1),
    "FBE, normalized": Variant({"fbe_gain": "normalized"}, 10),
}


@dataclass
class EncodedSet:
    features: list[torch.Tensor]
    """float16 (N, C, h, w) for each encoder stage."""
    masks: torch.Tensor
    groups: list[str]


class CachedEncoder(torch.nn.Module):
    """Replaces a network's encoder, and returns the features of the selected rows."""

    def select_rows(self, dataset, indices):
        self.features = [stage[indices].float() for stage in dataset.features]

    def forward(self, images):
        return self.features


def load_examples(examples, size):
    pairs = [example.load() for example in examples]
    images = np.stack([resize_to_square_rgb(pixels, size) for pixels, _ in pairs])
    masks = [
        cv2.resize(np.uint8(labels > 0), (size, size), interpolation=cv2.INTER_NEAREST_EXACT)
        for _, labels in pairs
    ]
    return images, np.stack(masks), [example.group for example in examples]


@torch.no_grad()
def encode_images(encoder, images, masks, groups):
    batches = [
        [stage.half() for stage in encoder(convert_to_network_input(batch))]
        for batch in torch.from_numpy(images).split(BATCH_SIZE)
    ]
    features = [torch.cat(stage) for stage in zip(*batches, strict=True)]
    return EncodedSet(features, torch.from_numpy(masks)[:, None], groups)


def encode_datasets(options):
    """Return the training set with its mirror images, and the test sets by title."""
    config = create_network_config("fbnet", "compact")
    encoder = build_network(config, 1, options.size, pretrained=True).encoder.eval()
    examples = read_labelled_dataset(options.data).examples
    images, masks, groups = load_examples(
        [example for example in examples if example.split == "train"], options.size
    )
    images, masks = (np.concatenate([array, array[:, :, ::-1]]) for array in (images, masks))
    training_set = encode_images(encoder, images, masks, groups * 2)

    test_examples = [example for example in examples if example.split == "test"]
    images, masks, groups = load_examples(test_examples, options.size)
    test_sets = {options.data.name: encode_images(encoder, images, masks, groups)}
    perturbed_images = [
        dict(apply_perturbations(image, example.name))
        for image, example in zip(images, test_examples, strict=True)
    ]
    for name in PERTURBATION_NAMES:
        images = np.stack([versions[name] for versions in perturbed_images])
        test_sets[name] = encode_images(encoder, images, masks, groups)
    for directory in options.external:
        examples = read_labelled_dataset(directory).examples
        sample_count = min(len(examples), MAX_EXTERNAL_COUNT)
        indices = np.linspace(0, len(examples) - 1, sample_count).astype(int)
        sample = load_examples([examples[index] for index in indices], options.size)
        test_sets[directory.name] = encode_images(encoder, *sample)
    return training_set, test_sets


def create_network(variant, seed, size):
    def build_seeded(**settings):
        torch.manual_seed(seed)
        config = create_network_config("fbnet", "compact", widths=WIDTHS, **settings)
        network = build_network(config, 1, size)
        network.encoder = CachedEncoder()
        return network

    network = build_seeded(**variant.settings)
    network.load_state_dict(build_seeded().state_dict(), strict=False)
    if not variant.modulation_rate_factor:
        zero_modulation(network)
    return network.move_to_device(torch.device("cpu"))


def zero_modulation(network):
    for enhancement in network.enhancements:
        torch.nn.init.zeros_(enhancement.amplitude_mix.weight)


def train_network(network, variant, dataset, seed, epoch_count):
    modulation, other_parameters = [], []
    for name, parameter in network.named_parameters():
        is_modulation = "amplitude_mix" in name or "channel_attention" in name
        (modulation if is_modulation else other_parameters).append(parameter)
    modulation_rate = LEARNING_RATE * variant.modulation_rate_factor
    optimizer = torch.optim.AdamW(
        [{"params": other_parameters}, {"params": modulation, "lr": modulation_rate}], LEARNING_RATE
    )
    generator = torch.Generator().manual_seed(seed)
    batches = [
        batch
        for _ in range(epoch_count)
        for batch in torch.randperm(len(dataset.masks), generator=generator).split(BATCH_SIZE)
    ]
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, len(batches))
    for indices in batches:
        network.encoder.select_rows(dataset, indices)
        targets = dataset.masks[indices].float()
        optimizer.zero_grad()
        # The network uses its first argument only for the output size.
        network.loss(targets, targets, 0).backward()
        optimizer.step()
        scheduler.step()
    network.eval()


@torch.no_grad()
def score_network(network, dataset):
    scores = []
    for indices in torch.arange(len(dataset.masks)).split(BATCH_SIZE):
        network.encoder.select_rows(dataset, indices)
        masks = dataset.masks[indices]
        predictions = network(masks) > 0
        scores += map(compute_dice, predictions.numpy(), masks.numpy() > 0, strict=True)
    return scores


def print_results(scores, test_sets):
    """`scores[variant, test set]` is per-image Dice, (seed count, image count)."""
    headings = [f"{title} ({len(dataset.groups)})" for title, dataset in test_sets.items()]
    print(f"\n| Dice, mean ± SD over seeds | {' | '.join(headings)} |")
    for name in dict.fromkeys(name for name, _ in scores):
        means = (np.mean(scores[name, title], axis=1) for title in test_sets)
        cells = (f"{mean.mean():.3f} ± {mean.std(ddof=1):.3f}" for mean in means)
        print(f"| {name} | {' | '.join(cells)} |")
    print(f"\nDifference from {CONTROL!r}, averaged over seeds, with a 95% interval over groups")
    for name in [name for name in VARIANTS if name != CONTROL]:
        cells = []
        for title, dataset in test_sets.items():
            differences = np.subtract(scores[name, title], scores[CONTROL, title]).mean(axis=0)
            lower_bound, upper_bound = compute_grouped_interval(
                differences.tolist(), dataset.groups
            )
            cells.append(f"{differences.mean():+.3f} ({lower_bound:+.3f} to {upper_bound:+.3f})")
        print(f"| {name} | {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("external", type=Path, nargs="*")
    parser.add_argument("--epochs", type=int, default=6)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--size", type=int, default=160)
    options = parser.parse_args()
    training_set, test_sets = encode_datasets(options)
    print(f"{len(training_set.groups) // 2} training images", flush=True)
    scores = defaultdict(list)
    for seed in range(options.seeds):
        for name, variant in VARIANTS.items():
            network = create_network(variant, seed, options.size)
            train_network(network, variant, training_set, seed, options.epochs)
            for title, dataset in test_sets.items():
                scores[name, title].append(score_network(network, dataset))
            print(
                f"{name}, seed {seed}: {np.mean(scores[name, options.data.name][-1]):.3f}",
                flush=True,
            )
            if variant.modulation_rate_factor:
                zero_modulation(network)
                for title, dataset in test_sets.items():
                    scores[f"{name}, then knocked out", title].append(
                        score_network(network, dataset)
                    )
    print_results(scores, test_sets)


if __name__ == "__main__":
    main()
