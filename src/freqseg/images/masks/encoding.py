"""Infer how a directory's masks store their labels, and write masks in the same way."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

import numpy as np

from freqseg.errors import FreqsegError, format_error
from freqseg.images.filenames import get_image_extension
from freqseg.images.geometry import invert_orientation
from freqseg.images.masks.mask_sets import SAMPLE_SIZE
from freqseg.images.masks.outlines import draw_outlines
from freqseg.images.masks.reading import read_mask
from freqseg.images.masks.rewriting import write_with_template
from freqseg.images.masks.value_encoding import ValueEncoding, analyze_frame
from freqseg.images.masks.values import ReadAs
from freqseg.images.sources import close_readers, probe


class MaskEncoding:
    def __init__(
        self, mask_paths: Sequence[Path], read_as: ReadAs | None, declared_class_count: int = 0
    ) -> None:
        """`declared_class_count` is the number of classes that the dataset names, if any."""
        self.read_as, self.declared_class_count = read_as, declared_class_count
        step = max(1, len(mask_paths) // SAMPLE_SIZE)
        self._unread_paths = iter(dict.fromkeys([*mask_paths[::step], *mask_paths]))
        self._encodings_by_format: dict[tuple[object, ...], ValueEncoding] = {}

    @property
    def is_instance_mask(self) -> bool:
        return not self.declared_class_count and any(member.instances for member in self._sample)

    @property
    def max_label(self) -> int:
        """The declared class count, or else the maximum label in a sample of the files."""
        labels = (label for member in self._sample for label in member.values_by_label)
        return self.declared_class_count or max(labels, default=0)

    def write_mask_file(
        self,
        output_path: Path,
        target_path: Path,
        image_path: Path,
        labels_by_frame: Mapping[int, np.ndarray],
    ) -> None:
        """Write to `output_path` what `target_path` would be with these frames.

        Raise FreqsegError unless the result reads back as `labels_by_frame`.
        """
        existing_frames = {
            frame: analyze_frame(target_path, frame, self.read_as, image_path)
            for frame in labels_by_frame
            if target_path.exists()
        }
        encoding = self._select_encoding(
            {int(label) for labels in labels_by_frame.values() for label in np.unique(labels)},
            get_image_extension(target_path),
            [existing.encoding for existing in existing_frames.values()],
        )
        is_update = bool(existing_frames) and (
            encoding.template_path == target_path or probe(target_path).frames > 1
        )
        # An outline stays open at the image border if it can be filled like that, and becomes
        # thinner if the shape has details that a wide stroke loses.
        half_widths = range(encoding.outline_half_width, 0, -1)
        strokes = [(width, is_closed) for width in half_widths for is_closed in (False, True)]
        for half_width, is_closed in strokes or [(0, False)]:
            values_by_frame = {}
            for frame, labels in labels_by_frame.items():
                existing = existing_frames[frame] if is_update else None
                drawn_labels = labels
                if half_width:
                    drawn_labels = draw_outlines(labels > 0, half_width, is_closed).view(np.uint8)
                orientation = existing.mask.applied_orientation if existing else 1
                values = encoding.encode_labels(drawn_labels, existing)
                values_by_frame[frame] = invert_orientation(values, orientation)
            try:
                if is_update:
                    write_with_template(output_path, target_path, values_by_frame)
                else:
                    template_path = encoding.template_path
                    write_with_template(output_path, template_path, values_by_frame, image_path)
                if self._verify_file(output_path, encoding, image_path, labels_by_frame):
                    return
            except (OSError, ValueError, KeyError, NotImplementedError) as error:
                raise FreqsegError(f"it could not be written ({format_error(error)})") from error
            finally:
                close_readers()
        cause = ", as outlines hold no holes or small components" if strokes else ""
        raise FreqsegError(f"written like the other masks it would not read back the same{cause}")

    @cached_property
    def _sample(self) -> list[ValueEncoding]:
        return list(islice(self._read_further_files(), SAMPLE_SIZE))

    def _verify_file(
        self,
        path: Path,
        encoding: ValueEncoding,
        image_path: Path,
        labels_by_frame: Mapping[int, np.ndarray],
    ) -> bool:
        allow_renumbering = encoding.instances and not encoding.is_identity
        with suppress(FreqsegError):
            for frame, labels in labels_by_frame.items():
                mask = read_mask(
                    path,
                    frame=frame,
                    image=image_path,
                    read_as=self.read_as,
                    sibling_path=encoding.template_path,
                )
                if not are_masks_equal(mask.labels, labels, allow_renumbering):
                    return False
            return True
        return False

    def _select_encoding(
        self, labels: set[int], extension: str, target_encodings: list[ValueEncoding]
    ) -> ValueEncoding:
        """Return the target's encoding completed from other files, or else another file's."""
        for encoding in target_encodings:
            self._register_encoding(encoding)
        known_encodings = self._encodings_by_format
        for _ in chain([None], self._read_further_files()):
            candidates = [
                target.merge_with(known_encodings[target.format_key]) for target in target_encodings
            ]
            candidates += [
                other_encoding
                for other_encoding in known_encodings.values()
                if other_encoding.format_key[0] == extension
            ]
            for encoding in candidates:
                if self._can_encode(encoding, labels):
                    return encoding
        known_labels = {
            label for encoding in known_encodings.values() for label in encoding.values_by_label
        }
        missing_label = min(labels - known_labels or labels - {0} or labels)
        raise FreqsegError(f"no mask in the directory shows how label {missing_label} is stored")

    def _can_encode(self, encoding: ValueEncoding, labels: set[int]) -> bool:
        known_labels = encoding.values_by_label.keys()
        if labels <= known_labels:
            return True
        if self.declared_class_count:
            return encoding.is_identity and max(labels) <= self.declared_class_count
        is_extensible = encoding.instances or (encoding.is_identity and max(known_labels) > 1)
        return 0 in known_labels and is_extensible

    def _read_further_files(self) -> Iterator[ValueEncoding]:
        """Yield the encodings of files that have not been read yet."""
        for path in self._unread_paths:
            with suppress(FreqsegError):
                encoding = analyze_frame(path, probe(path).frames // 2, self.read_as).encoding
                self._register_encoding(encoding)
                yield encoding

    def _register_encoding(self, encoding: ValueEncoding) -> None:
        previous = self._encodings_by_format.get(encoding.format_key, encoding)
        self._encodings_by_format[encoding.format_key] = previous.merge_with(encoding)


def are_masks_equal(first: np.ndarray, second: np.ndarray, allow_renumbering: bool = False) -> bool:
    """With `allow_renumbering`, equal objects may have different labels."""
    if not allow_renumbering or not np.array_equal(first > 0, second > 0):
        return np.array_equal(first, second)
    label_pairs = np.unique(first.astype(np.uint32) << 16 | second)
    return len(label_pairs) == len(np.unique(first)) == len(np.unique(second))
