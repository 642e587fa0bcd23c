"""The time of the Frequency dock's operations, against a plain prediction.

Usage: python benchmarks/frequency.py [MODEL...] [--device D] [--repeats N]

A MODEL is a bundled name or a directory, or "network:preset" for an untrained network.
"""

import argparse
import statistics
import tempfile
from functools import partial
from pathlib import Path

from skimage.data import immunohistochemistry
from timing import measure_median_seconds

from freqseg.inference import Worker, load_model
from freqseg.models import Card, Preprocessing, find_model, read_card
from freqseg.reports import create_map_panel
from freqseg.spectra import Band, Filter, FrequencyScale
from freqseg.tasks import ASSESS_IMAGE_TASK, PROBE_TASK
from napari_freqseg.features.frequency.probe import Intervention, compute_probe_result


def write_untrained_model(name: str, directory: Path) -> Path:
    from freqseg.models import save_model
    from freqseg.networks import build_network, create_network_config

    network, preset = name.split(":")
    config = create_network_config(network, preset)
    card = Card(
        name=name,
        network=network,
        config=config.model_dump(mode="json"),
        preprocessing=Preprocessing(size=256),
        classes=("object",),
    )
    save_model(directory, card, build_network(config, 1, 256))
    return directory


def measure_model(worker: Worker, directory: Path, device: str, repeat_count: int) -> None:
    """Time jobs that go through the worker process, as in the GUI, and then `Model.segment`."""
    card, pixels = read_card(directory), immunohistochemistry()
    scale = FrequencyScale.from_shape(pixels.shape, "pixel")

    def run_task(task, *arguments):
        return worker.submit(task, str(directory), card.identity, device, *arguments).result()

    def predict_mask(maps=()):
        result = run_task(ASSESS_IMAGE_TASK, pixels, maps, False).result
        return result.mask, result.maps

    network_input, unfiltered_result = run_task(PROBE_TASK, pixels)
    maps = predict_mask(list(card.maps))[1]

    def run_probe(band=None, knock_out=()):
        intervention = Intervention(Filter(band, scale) if band else None, knock_out)
        output = run_task(PROBE_TASK, network_input, intervention.band_filter, knock_out)
        return compute_probe_result(unfiltered_result, intervention, output)

    jobs = {
        "plain prediction": predict_mask,
        "with all maps (target 1.3x)": lambda: predict_mask(list(card.maps)),
        "probe, a ring (target 1.5x)": lambda: run_probe(Band(0.05, 0.1)),
        "probe, a wedge (target 1.5x)": lambda: run_probe(Band(start_angle=30, angular_width=40)),
        "another stage or channel": lambda: [
            create_map_panel(feature_map, 1, None, scale) for feature_map in list(maps.values())[:1]
        ],
    }
    # The last stage of a switch saves the least computation.
    switches = card.create_network_config().get_switches()
    selectors = [f"{switch.name}:{switch.stages[-1]}" for switch in switches]
    for selector in selectors:
        jobs[f"probe without {selector}"] = partial(run_probe, knock_out=(selector,))
    print(f"{card.name} at {card.preprocessing.size} px, on a 512 x 512 image")
    print_times(jobs, repeat_count)
    model = load_model(directory, device)
    print_times(
        {"Model.segment": partial(model.segment, pixels)}
        | {
            f"without {selector} (target 1.3x)": partial(
                model.segment, pixels, knock_out=[selector]
            )
            for selector in selectors
        },
        repeat_count,
    )


def print_times(jobs: dict, repeat_count: int) -> None:
    """Print each job's median time, and its ratio to that of the first job."""
    # Interleaved, so that changes in system load affect all jobs equally.
    rounds = [
        [measure_median_seconds(job, 1, 0) for job in jobs.values()] for _ in range(repeat_count)
    ]
    times = [statistics.median(column) for column in zip(*rounds, strict=True)]
    for title, seconds in zip(jobs, times, strict=True):
        print(f"  {title:44}{seconds * 1000:8.1f} ms{seconds / times[0]:7.2f}x", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["fbnet-polyp"])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--repeats", type=int, default=21)
    options = parser.parse_args()
    worker = Worker()
    for name in options.models:
        with tempfile.TemporaryDirectory() as temporary_directory:
            is_preset = ":" in name and not Path(name).exists()
            directory = (
                write_untrained_model(name, Path(temporary_directory))
                if is_preset
                else find_model(name)
            )
            measure_model(worker, directory, options.device, options.repeats)
    worker.close()


if __name__ == "__main__":
    main()
