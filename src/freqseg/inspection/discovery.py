"""Find the cases of an experiment in images, directories and studies."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from freqseg.datasets import pair_images
from freqseg.errors import FreqsegError
from freqseg.evaluation import GroundTruth
from freqseg.images import find_images, probe, read_image
from freqseg.inspection.cases import SLIDE_ERROR, InspectionCase, InspectionImage, create_study_case
from freqseg.study import STUDY_FILE, is_study, list_all_cases, open_study
from freqseg.training import LabelledExample, read_labelled_dataset

MAX_FRAMES_PER_STACK = 5
_OWN_PLOT_NAME = "sensitivity.png"


def find_inspection_cases(
    inputs: Iterable[str | Path], split: str | None = None
) -> tuple[list[InspectionCase], list[str]]:
    """Return the cases in `inputs`, of `split` if given, and one error per unusable file.

    The masks in a directory are ground truth. An unlabelled stack gives evenly spaced frames.
    """
    paths = list(dict.fromkeys(map(Path, inputs)))
    cases: list[InspectionCase] = []
    unlabelled_paths: list[Path] = []
    for path in paths:
        if is_study(path) or path.name == STUDY_FILE:
            study = open_study(path)
            cases += [create_study_case(study, case) for case in list_all_cases(study)]
        elif path.is_dir() and any(pair.mask for pair in pair_images(path)):
            dataset = read_labelled_dataset(path)
            cases += [
                InspectionCase(
                    example.name, partial(_load_example, example, dataset.classes), example.split
                )
                for example in dataset.examples
            ]
            unlabelled_paths += [pair.image for pair in pair_images(path) if not pair.mask]
        else:
            unlabelled_paths += find_images([path])
    errors = []
    for path in {path.resolve(): path for path in unlabelled_paths}.values():
        if path.name == _OWN_PLOT_NAME and path.with_suffix(".csv").exists():
            continue
        try:
            cases += _sample_frames(path)
        except FreqsegError as error:
            errors.append(str(error))
    cases = [case for case in cases if split in (None, case.split)]
    if not (cases or errors):
        condition = f" of the split {split!r}" if split else ""
        raise FreqsegError(f"{', '.join(map(str, paths))}: contains no images{condition}")
    return cases, errors


def _load_example(example: LabelledExample, class_names: Sequence[str]) -> InspectionImage:
    pixels, class_labels = example.load()
    return InspectionImage(pixels, example.group, GroundTruth(class_labels, class_names))


def _sample_frames(path: Path) -> Iterator[InspectionCase]:
    header = probe(path)
    if header.kind == "slide":
        raise FreqsegError(f"{path}: {SLIDE_ERROR}")
    if header.frames == 1:
        yield InspectionCase(str(path), partial(_load_frame, path, None))
        return
    sample_count = min(header.frames, MAX_FRAMES_PER_STACK)
    for sample_index in range(sample_count):
        frame = int((sample_index + 0.5) * header.frames / sample_count)
        yield InspectionCase(f"{path}, frame {frame}", partial(_load_frame, path, frame))


def _load_frame(path: Path, frame: int | None) -> InspectionImage:
    image = read_image(path, frame)
    return InspectionImage(image.pixels, image.group or str(path))
