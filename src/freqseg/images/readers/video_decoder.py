"""Frame-accurate random access to a video stream.

Frame n is the nth image that a player displays. The header's frame count and rate are never used:
opening lists the packets without decoding them, and a frame is identified by its timestamp.
"""

import threading
from bisect import bisect_right, insort
from collections import OrderedDict
from collections.abc import Callable, Iterator
from math import inf
from pathlib import Path
from typing import IO, Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from freqseg.errors import FreqsegError
from freqseg.images.readers.base import MAX_FRAMES, check_image_size

_MAX_CACHED_PIXELS = 40_000_000
_MAX_CACHED_FRAMES = 64
# Otherwise FFmpeg also accepts playlists, which refer to other files and URLs.
_OPEN_OPTIONS = {"format_whitelist": "mov,avi,matroska,mpeg,mpegts,mpegvideo,h264,hevc,asf"}
# These containers store decoding timestamps, or presentation timestamps for only some packets.
_FORMATS_WITHOUT_PTS = ("avi", "asf", "mpeg")


class VideoDecoder:
    """One decoder, which continues forward when it can and caches the most recent frames."""

    def __init__(self, path: Path, open_stream: Callable[[], str | IO[bytes]]) -> None:
        """`open_stream` returns the file name or a new file object; `path` is for messages."""
        self._path, self._open_stream = path, open_stream
        self._lock = threading.Lock()
        self._frame_cache: OrderedDict[int, Any] = OrderedDict()
        self._frame_iterator: Iterator[tuple[int, Any]] | None = None
        self._last_index = -1
        # Creating the colour converter costs more than converting a small frame.
        self._converter = VideoReformatter()
        self._open_container()
        codec = self._stream.codec_context
        self._width, self._height = codec.width, codec.height
        check_image_size(path, self._height, self._width)
        frame_pixels = self._width * self._height
        self._cache_capacity = min(_MAX_CACHED_FRAMES, 1 + _MAX_CACHED_PIXELS // frame_pixels)
        self._index_packets()

    def read_frame(self, index: int) -> np.ndarray:
        """Return frame `index` as uint8 (H, W, 3), rotated as the file specifies."""
        with self._lock:
            frame = self._get_frame(index)
            rgb_frame = self._converter.reformat(frame, self._width, self._height, "rgb24")
            return np.ascontiguousarray(np.rot90(rgb_frame.to_ndarray(), _count_turns(frame)))

    def read_pixel_aspect_ratio(self) -> float:
        """Return a displayed pixel's height divided by its width."""
        with self._lock:
            width_ratio = float(self._stream.sample_aspect_ratio or 1)
            return width_ratio if _count_turns(self._get_frame(0)) % 2 else 1 / width_ratio

    def _open_container(self) -> None:
        self._container: Any = av.open(self._open_stream(), "r", options=_OPEN_OPTIONS)
        self._stream: Any = self._container.streams.best("video")
        if self._stream is None:
            raise FreqsegError(f"{self._path}: holds no video stream")
        if self._stream.codec_context is None:
            raise FreqsegError(f"{self._path}: its video codec is not supported")

    def _list_packets(self) -> list[tuple[Any, Any, bool]]:
        """Return (pts, dts, is_keyframe) of each displayable packet, in decoding order."""
        packets = []
        first_pts = None
        for packet in self._container.demux(self._stream):
            # A recording that starts between keyframes has packets that cannot be decoded.
            if first_pts is None and packet.is_keyframe:
                first_pts = -inf if packet.pts is None else packet.pts
            is_decodable = first_pts is not None and (packet.pts is None or packet.pts >= first_pts)
            if is_decodable and packet.size and not packet.is_discard:
                packets.append((packet.pts, packet.dts, packet.is_keyframe))
                if len(packets) > MAX_FRAMES:
                    break
        return packets

    def _index_packets(self) -> None:
        packets = self._list_packets()
        self.frame_count = len(packets)
        check_image_size(self._path, self._height, self._width, self.frame_count)
        distinct_pts = {pts for pts, _, _ in packets} - {None}
        self._has_pts = (
            len(distinct_pts) == self.frame_count
            and self._container.format.name not in _FORMATS_WITHOUT_PTS
        )
        timestamps = [pts if self._has_pts else dts for pts, dts, _ in packets]
        self.frame_times: np.ndarray | None = None
        self._indices_by_timestamp: dict[int, int] = {}
        self._keyframe_timestamps: set[int] = set()
        if None not in timestamps and len(set(timestamps)) == self.frame_count:
            sorted_timestamps = sorted(timestamps)
            self.frame_times = (np.array(sorted_timestamps) - sorted_timestamps[0]) * float(
                self._stream.time_base
            )
            self._keyframe_timestamps = {
                timestamp
                for timestamp, (_, _, is_keyframe) in zip(timestamps, packets, strict=True)
                if is_keyframe
            }
            if self._has_pts or not self._stream.codec_context.has_b_frames:
                self._indices_by_timestamp = {
                    stamp: index for index, stamp in enumerate(sorted_timestamps)
                }
        # Without indices, frames are counted from the start and keyframes are indexed on the way.
        self._is_counting = not self._indices_by_timestamp
        self._keyframes = sorted(
            (index, timestamp)
            for timestamp, index in self._indices_by_timestamp.items()
            if timestamp in self._keyframe_timestamps
        )

    def _get_frame(self, index: int) -> Any:
        if index in self._frame_cache:
            return self._frame_cache[index]
        keyframe = bisect_right(self._keyframes, index, key=lambda entry: entry[0]) - 1
        skips_no_keyframe = keyframe < 0 or self._keyframes[keyframe][0] <= self._last_index + 1
        if self._last_index < index and skips_no_keyframe and (frame := self._decode_until(index)):
            return frame
        # A seek can land too late, so the previous keyframe is tried next, and then the start.
        for start_keyframe in dict.fromkeys((keyframe, max(keyframe - 1, -1), -1)):
            self._frame_iterator = self._decode_from_keyframe(start_keyframe)
            if frame := self._decode_until(index):
                return frame
        raise FreqsegError(f"{self._path}: frame {index} is damaged or missing")

    def _decode_until(self, target_index: int) -> Any:
        """Advance the decoder. Return frame `target_index`, or None if it was skipped."""
        for index, frame in self._frame_iterator or ():
            self._last_index = index
            self._frame_cache[index] = frame
            self._frame_cache.move_to_end(index)
            if len(self._frame_cache) > self._cache_capacity:
                self._frame_cache.popitem(last=False)
            if index >= target_index:
                return frame if index == target_index else None
        self._frame_iterator = None
        return None

    def _decode_from_keyframe(self, keyframe: int) -> Iterator[tuple[int, Any]]:
        """Yield (index, frame) from entry `keyframe` of `_keyframes`; from the start if <= 0."""
        if keyframe <= 0:
            self._container.close()
            self._open_container()
        else:
            self._container.seek(self._keyframes[keyframe][1], stream=self._stream)
        index, is_synchronized = -1, keyframe <= 0
        for frame in self._decode_packets():
            is_keyframe = frame.pts in self._keyframe_timestamps
            is_indexed = frame.pts in self._indices_by_timestamp
            # Frames before the keyframe reference frames that the seek skipped.
            if not is_synchronized and not (is_keyframe and is_indexed):
                continue
            if self._is_counting and is_synchronized:
                index += 1
                if is_keyframe and not is_indexed:
                    self._indices_by_timestamp[frame.pts] = index
                    insort(self._keyframes, (index, frame.pts))
            elif is_indexed:
                index = self._indices_by_timestamp[frame.pts]
            else:
                continue
            is_synchronized = True
            yield index, frame

    def _decode_packets(self) -> Iterator[Any]:
        for packet in self._container.demux(self._stream):
            if not self._has_pts and packet.size:
                packet.pts = packet.dts
            try:
                yield from packet.decode()
            except av.InvalidDataError:
                # Continuing is safe only if later frames are identified by their timestamps.
                if self._is_counting:
                    return


def _count_turns(frame: Any) -> int:
    """Return the counter-clockwise quarter turns that display `frame` upright."""
    return round(frame.rotation / 90)
