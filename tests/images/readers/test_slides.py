import numpy as np
import pydicom
import pytest
import tifffile
import zarr
from support.image_files import create_noise, write_dicom, write_image
from support.videos import create_tissue_image, write_slide

from freqseg import FreqsegError, probe, read_image
from freqseg.images import find_images, lazy_levels


def test_pyramidal_tiff_has_regions_and_levels(tmp_path):
    pixels = create_tissue_image((600, 1100))[0]
    path = write_slide(tmp_path / "a.ome.tif", pixels, microns=0.25)
    assert probe(path).level_shapes == ((600, 1100), (300, 550), (150, 275))
    assert np.array_equal(read_image(path, region=(-5, 900, 205, 999)).pixels, pixels[:200, 900:])
    assert read_image(path, level=2).spacing == pytest.approx((0.001, 0.001))
    assert np.array_equal(np.asarray(lazy_levels(path)[0]), pixels)
    with pytest.raises(FreqsegError, match="outside"):
        read_image(path, region=(600, 0, 5, 5))


@pytest.mark.parametrize(("tile", "kind"), [((512, 512), "slide"), (None, "still")])
def test_large_tiff_without_a_pyramid_is_a_slide_if_tiled(tmp_path, tile, kind):
    pixels = np.zeros((3000, 4000), np.uint8)
    pixels[2000, 3000] = 9
    path = write_image(tmp_path / "a.tif", pixels, tile=tile)
    assert probe(path).kind == kind
    assert read_image(path, region=(2000, 2999, 1, 2)).pixels.tolist() == [[0, 9]]


@pytest.mark.parametrize("steps", [[1], [1, 8, 4]], ids=["one level", "thumbnail and pyramid"])
def test_svs_is_a_calibrated_slide(tmp_path, steps):
    pixels, path = np.full((512, 768, 3), (200, 120, 160), np.uint8), tmp_path / "a.svs"
    description = "Aperio Image Library v12\n768x512 JPEG/RGB|AppMag = 20|MPP = 0.4990"
    options = {"compression": "jpeg", "metadata": None, "description": description}
    with tifffile.TiffWriter(path) as writer:
        for step in steps:
            writer.write(pixels[::step, ::step], tile=None if step == 8 else (128, 128), **options)
    assert probe(path).level_shapes == ((512, 768), (128, 192))[: len(steps)]
    image = read_image(path, region=(100, 100, 50, 50))
    assert image.spacing == pytest.approx((0.000499, 0.000499))
    assert np.abs(image.pixels - pixels[:50, :50].astype(int)).max() <= 3


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_ome_zarr_with_five_axes_is_a_colour_slide(tmp_path, zarr_format):
    pixels, path = create_tissue_image((100, 120))[0], tmp_path / "a.zarr"
    axes = [{"name": "t", "type": "time"}, {"name": "c", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    datasets = [
        {
            "path": f"s{step}",
            "coordinateTransformations": [{"type": "scale", "scale": [1, 1, 1, step, 2 * step]}],
        }
        for step in (1, 2)
    ]
    metadata = {"multiscales": [{"axes": axes, "datasets": datasets}]}
    attributes = metadata if zarr_format == 2 else {"ome": metadata}
    group = zarr.create_group(path, zarr_format=zarr_format, attributes=attributes)
    for step in (1, 2):
        planes = np.moveaxis(pixels[::step, ::step], 2, 0)[None, :, None]
        group.create_array(f"s{step}", data=planes.astype(np.uint16) * 257)
    image = read_image(path, region=(10, 20, 30, 40))
    assert np.array_equal(image.pixels, pixels[10:40, 20:60])
    assert image.spacing == pytest.approx((0.001, 0.002))


def write_slide_level(path, pixels, tile_size=16):
    height, width = pixels.shape[:2]
    tiles = pixels.reshape(height // tile_size, tile_size, -1, tile_size, 3).swapaxes(1, 2)
    return write_dicom(
        path,
        tiles.reshape(-1, tile_size, tile_size, 3).squeeze(),
        "RGB",
        SOPClassUID=pydicom.uid.VLWholeSlideMicroscopyImageStorage,
        Modality="SM",
        PatientID="P3",
        SeriesInstanceUID="1.2.3",
        ImageType=["ORIGINAL", "PRIMARY", "VOLUME", "NONE"],
        DimensionOrganizationType="TILED_FULL",
        TotalPixelMatrixRows=height,
        TotalPixelMatrixColumns=width,
        TotalPixelMatrixFocalPlanes=1,
    )


def test_files_of_a_dicom_slide_are_one_pyramid(tmp_path):
    pixels = create_noise(64, 96, 3)
    write_slide_level(tmp_path / "a.dcm", pixels[::2, ::2])
    path = write_slide_level(tmp_path / "b.dcm", pixels)
    assert find_images([tmp_path]) == [path]
    assert (probe(path).level_shapes, probe(path).group) == (((64, 96), (32, 48)), "P3")
    assert np.array_equal(read_image(path, region=(9, 30, 20, 40)).pixels, pixels[9:29, 30:70])
    assert np.array_equal(read_image(path, level=1).pixels, pixels[::2, ::2])


def test_single_tile_dicom_slide_is_read(tmp_path):
    path = write_slide_level(tmp_path / "a.dcm", create_noise(16, 16, 3))
    assert np.array_equal(read_image(path).pixels, create_noise(16, 16, 3))


def test_leica_slide_starts_at_its_scanned_area_as_in_qupath(tmp_path):
    pixels, path = create_noise(256, 512, 3), tmp_path / "a.scn"
    description = """<scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">
        <collection sizeX="1000000" sizeY="500000"><image>
        <creationDate>2020-01-01</creationDate><device model="SCN400" version="1"/>
        <pixels sizeX="512" sizeY="256"><dimension sizeX="512" sizeY="256" r="0" ifd="0"/></pixels>
        <view sizeX="256000" sizeY="128000" offsetX="300000" offsetY="100000"/>
        <scanSettings><objectiveSettings><objective>20</objective></objectiveSettings>
        <illuminationSettings><numericalAperture>0.4</numericalAperture>
        <illuminationSource>brightfield</illuminationSource>
        </illuminationSettings></scanSettings></image></collection></scn>"""
    tifffile.imwrite(path, pixels, tile=(128, 128), description=description, metadata=None)
    assert probe(path).level_shapes == ((256, 512),)
    assert np.array_equal(read_image(path, region=(8, 500, 9, 99)).pixels, pixels[8:17, 500:])
