import struct
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av
import numpy as np
import pytest
from support.videos import create_numbered_frame, decode_frame_number, write_video

from freqseg import FreqsegError, frame_times, probe, read_image
from freqseg.images import find_images
from freqseg.images.readers import video_decoder

FRAME_COUNT = 50
FRAMES = [create_numbered_frame(index) for index in range(FRAME_COUNT)]
SHUFFLED_INDICES = np.random.default_rng(0).permutation(FRAME_COUNT).tolist()
B_FRAME_OPTIONS = {"g": "12", "bf": "3", "x264-params": "b-adapt=0:scenecut=0"}


@pytest.fixture(autouse=True)
def shrink_frame_cache(monkeypatch):
    """Otherwise these short videos would be cached whole, and nothing would seek."""
    monkeypatch.setattr(video_decoder, "_MAX_CACHED_FRAMES", 2)


def read_frame_number(path, frame):
    return decode_frame_number(read_image(path, frame).pixels)


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mp4", "libx264", B_FRAME_OPTIONS),
        ("a.MOV", "libx264", B_FRAME_OPTIONS | {"x264-params": "b-adapt=0:scenecut=0:open-gop=1"}),
        ("a.mkv", "libx264", B_FRAME_OPTIONS),
        ("a.avi", "libx264", B_FRAME_OPTIONS),
        ("a.avi", "mpeg4", {"g": "12", "bf": "2"}),
        ("a.avi", "mpeg4", {"g": "12"}),
        ("a.avi", "mjpeg", None),
        ("a.mpg", "mpeg2video", {"g": "12"}),
        ("a.mpg", "mpeg2video", {"g": "12", "bf": "2"}),
        ("a.ts", "libx264", B_FRAME_OPTIONS),
        ("a.mts", "mpeg2video", {"g": "12", "bf": "2"}),
        ("a.wmv", "wmv2", {"g": "12"}),
    ],
)
def test_random_access_returns_the_requested_frame(tmp_path, name, codec, options):
    path = write_video(tmp_path / name, FRAMES, codec, options=options)
    header = probe(path)
    assert find_images([tmp_path]) == [path]
    assert (header.kind, header.frames, header.group) == ("stack", FRAME_COUNT, "a")
    assert [read_frame_number(path, frame) for frame in SHUFFLED_INDICES] == SHUFFLED_INDICES


def test_variable_frame_rate_is_read_from_several_threads(tmp_path):
    times_ms = np.cumsum(np.random.default_rng(0).choice([5, 40, 700], FRAME_COUNT))
    path = write_video(tmp_path / "a.mp4", FRAMES, times_ms=times_ms, options=B_FRAME_OPTIONS)
    with ThreadPoolExecutor(4) as pool:
        numbers = pool.map(lambda frame: read_frame_number(path, frame), SHUFFLED_INDICES)
        assert list(numbers) == SHUFFLED_INDICES
    assert frame_times(path) == pytest.approx((times_ms - times_ms[0]) / 1000)


@pytest.mark.parametrize("declared_count", [5, 10**9])
def test_frame_count_in_the_header_is_ignored(tmp_path, declared_count):
    path = write_video(tmp_path / "a.avi", FRAMES, "mpeg4")
    contents = bytearray(path.read_bytes())
    struct.pack_into("<I", contents, contents.index(b"avih") + 24, declared_count)
    struct.pack_into("<I", contents, contents.index(b"strh") + 40, declared_count)
    path.write_bytes(contents)
    assert probe(path).frames == FRAME_COUNT
    assert read_frame_number(path, FRAME_COUNT - 1) == FRAME_COUNT - 1
    with pytest.raises(FreqsegError, match=f"has no frame {FRAME_COUNT}"):
        read_image(path, FRAME_COUNT)


def test_recording_that_starts_between_keyframes_begins_at_the_next(tmp_path):
    complete_path = write_video(tmp_path / "a.mkv", FRAMES, options=B_FRAME_OPTIONS)
    with av.open(complete_path) as source, av.open(tmp_path / "cut.mkv", "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        for packet in [packet for packet in source.demux() if packet.size][5:]:
            packet.stream = stream
            target.mux(packet)
    assert probe(tmp_path / "cut.mkv").frames == FRAME_COUNT - 12
    assert read_frame_number(tmp_path / "cut.mkv", 0) == 12


def test_rotation_applies_to_frames_and_pixel_aspect_ratio(tmp_path):
    path = tmp_path / "a.mp4"
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate=25, width=96, height=48)
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)
        for pixels in (*FRAMES[:6], None):
            frame = None if pixels is None else av.VideoFrame.from_ndarray(pixels, "rgb24")
            container.mux(stream.encode(frame))
    contents = bytearray(path.read_bytes())
    clockwise_matrix = (0, 1 << 16, 0, -1 << 16, 0, 0, 0, 0, 1 << 30)
    struct.pack_into(">9i", contents, contents.index(b"tkhd") + 44, *clockwise_matrix)
    rotated_path = tmp_path / "b.mp4"
    rotated_path.write_bytes(contents)
    assert probe(rotated_path).shape == (96, 48)
    expected = np.rot90(read_image(path, 5).pixels, -1)
    assert np.array_equal(read_image(rotated_path, 5).pixels, expected)
    ratios = [probe(video_path).pixel_aspect_ratio for video_path in (path, rotated_path)]
    assert ratios == pytest.approx([3 / 4, 4 / 3])
