"""A directory and the study imported from it use the same pixel spacing."""

import numpy as np
from PIL import Image
from support.dicom import create_study_from_images, write_dicom

from freqseg.reports import measure_files, measure_study


def test_discovered_table_does_not_override_dicom_spacing(tmp_path):
    data_directory = tmp_path / "data"
    write_dicom(data_directory / "images" / "a.dcm", 0, shape=(60, 80), PixelSpacing=[0.5, 0.5])
    mask = np.zeros((60, 80), np.uint8)
    mask[10:20, 30:70] = 255
    (data_directory / "masks").mkdir()
    Image.fromarray(mask).save(data_directory / "masks" / "a.png")
    (data_directory / "resized.csv").write_text("file,spacing\na.png,1.0\n")

    assert measure_study(create_study_from_images(tmp_path))[0].area == 400 * 0.5**2
    assert measure_files(data_directory)[0].area == 400 * 0.5**2
