import numpy as np
import pytest
from PIL import Image

from freqseg import read_mask


@pytest.mark.parametrize(
    "text", ["value,label\n0,0\n1,2\n2,3\n", "Name,Label,Value\n,0,0\na,2,1\nb,3,2\n"]
)
def test_legend_columns_are_found_by_their_headers(tmp_path, text):
    Image.fromarray(np.uint8([[0, 1, 2]])).save(tmp_path / "mask.png")
    (tmp_path / "mask-legend.csv").write_text(text)
    assert read_mask(tmp_path / "mask.png").labels.tolist() == [[0, 2, 3]]
