from pathlib import Path

from freqseg.filesystem import compute_file_digest
from freqseg.networks import scan


def test_an_edit_to_the_lanes_discards_cached_kernels():
    """A kernel cached for another number of lanes would leave its output unwritten."""
    directory = Path(scan.__file__).parent
    checksum = compute_file_digest(directory / "lanes.py")[:12]
    assert checksum in (directory / "cpu_kernels.py").read_text(encoding="utf-8")
