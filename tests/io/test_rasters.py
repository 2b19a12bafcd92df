import numpy as np
import pytest
import rasterio
import tifffile
from PIL import Image

from dask_structures.errors import BadImage, StructuresError
from dask_structures.io.images import ArrayReader, Selection, read_sample
from dask_structures.model.grid import Window
from tests.io.samples import UTM, header, mean_error, read, scene, use, write_raster

SCENE = scene()
TILED = {"tiled": True, "blockxsize": 32, "blockysize": 32}


@pytest.mark.parametrize(
    "options", [{}, TILED, {"interleave": "band", "compress": "lzw"}, {"bigtiff": "yes"}]
)
@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32"])
def test_layouts_and_overviews_change_no_pixel(tmp_path, options, dtype):
    path = write_raster(tmp_path / "a.tif", SCENE.astype(dtype), **UTM, **options)
    with rasterio.open(path, "r+") as raster:
        raster.build_overviews([2, 4])
    assert header(path)[:3] == ((96, 128), dtype, True)
    np.testing.assert_array_equal(read(path, None, Window(5, 9, 40, 50)).pixels, SCENE[5:45, 9:59])
    expected = ArrayReader(SCENE.astype(dtype)).read((24, 32))
    np.testing.assert_array_equal(read(path, (24, 32)).pixels, expected.pixels, strict=True)


def test_jpeg_in_tiff_is_rgb(tmp_path):
    path = write_raster(tmp_path / "a.tif", SCENE, compress="jpeg", photometric="ycbcr", **TILED)
    assert mean_error(read(path).pixels, SCENE) < 5


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_white_may_be_zero(tmp_path, dtype):
    grey = SCENE[..., 0].astype(dtype)
    tifffile.imwrite(tmp_path / "a.tif", ~grey, photometric="miniswhite")
    np.testing.assert_array_equal(read(tmp_path / "a.tif").pixels, grey, strict=True)


def test_palettes_and_few_bits_become_intensities(tmp_path):
    for image in (Image.fromarray(SCENE).quantize(), Image.fromarray(SCENE).convert("1")):
        image.save(tmp_path / "a.tif")
        pixels = np.atleast_3d(read(tmp_path / "a.tif").pixels)
        assert (pixels == np.asarray(image.convert("RGB"))).all()
    path = write_raster(tmp_path / "b.tif", SCENE[..., 0] >> 4, nbits=4)
    np.testing.assert_array_equal(read(path).pixels, (SCENE[..., 0] >> 4) * 17)


def test_many_bands_need_a_selection(tmp_path):
    bands = np.dstack([SCENE, 255 - SCENE]).astype(np.uint16)
    path = write_raster(tmp_path / "a.tif", bands)
    with pytest.raises(BadImage, match=r"6 bands.*--bands"):
        read(path)
    with pytest.raises(BadImage, match="no band 7"):
        read(path, bands=(7,))
    np.testing.assert_array_equal(read(path, bands=(6, 2, 1)).pixels, bands[..., [5, 1, 0]])
    for selection in ({"bands": (0, 1, 2)}, {"bands": (1, 2)}, {"page": 0}):
        with pytest.raises(StructuresError, match="counted from 1"):
            Selection(**selection)


def test_bands_that_name_their_colours_need_none(tmp_path):
    path = write_raster(tmp_path / "a.tif", SCENE[..., [2, 1, 0, 0, 0]].astype(np.uint16), **UTM)
    with rasterio.open(path, "r+") as raster:
        roles = ["blue", "green", "red", "undefined", "undefined"]
        raster.colorinterp = [rasterio.enums.ColorInterp[role] for role in roles]
    np.testing.assert_array_equal(read(path).pixels, SCENE)


@pytest.mark.parametrize(
    ("dtype", "nodata", "bands"),
    [
        ("uint8", 0, slice(None)),
        ("int16", -9999, 1),
        ("float32", np.nan, 1),
        ("float32", -3.4028234663852886e38, slice(None)),
        ("float32", -9999.9, slice(None)),
        ("float64", -1.7976931348623157e308, slice(None)),
    ],
)
def test_nodata_is_invalid_and_does_not_leak_into_averages(tmp_path, dtype, nodata, bands):
    pixels = np.full((40, 60, 3), (200, 0, 0), dtype)
    pixels[:, :21, bands] = nodata
    path = write_raster(tmp_path / "a.tif", pixels, nodata=nodata)
    assert (read(path).valid == (np.arange(60) >= 21)).all()
    small, valid = read(path, (10, 15))
    assert (valid == (np.arange(15) >= 5)).all()
    assert np.allclose(small[valid], (200, 0, 0))


def test_a_mask_band_counts(tmp_path):
    path = write_raster(tmp_path / "a.tif", SCENE, **UTM)
    with rasterio.open(path, "r+") as raster:
        raster.write_mask(SCENE[..., 0] < 250)
    np.testing.assert_array_equal(read(path).valid, SCENE[..., 0] < 250)


@pytest.mark.parametrize(
    ("crs", "side", "corner", "metres"),
    [
        ("EPSG:32616", 0.5, (500_000, 3_725_000), 0.5),
        ("EPSG:2263", 1, (1_000_000, 200_000), 0.3048),  # feet
        ("EPSG:3857", 1, (0, 8_399_738), 0.5),  # at 60 degrees north
        ("EPSG:4326", 1e-5, (10, 0), 1.11),
        ('LOCAL_CS["site",UNIT["metre",1]]', 2, (0, 0), 2),
    ],
)
def test_pixel_size_is_in_metres_on_the_ground(tmp_path, crs, side, corner, metres):
    transform = rasterio.Affine(side, 0, corner[0], 0, -side, corner[1])
    path = write_raster(tmp_path / "a.tif", SCENE, crs=crs, transform=transform)
    georeference = header(path).georeference
    assert georeference.pixel_size == pytest.approx(metres, rel=0.01)
    assert georeference.transform == transform[:6]
    with rasterio.open(path) as raster:
        assert rasterio.CRS.from_user_input(georeference.crs) == raster.crs


def test_a_georeference_may_lie_beside_the_file(tmp_path):
    path = write_raster(tmp_path / "a.tif", SCENE, profile="BASELINE", **UTM)
    assert header(path).georeference.transform == UTM["transform"][:6]
    (tmp_path / "a.tif.aux.xml").unlink()
    assert header(path).georeference is None


def test_a_huge_raster_is_read_only_by_window(tmp_path):
    path, shape = tmp_path / "a.tif", {"width": 40_000, "height": 40_000, "count": 1}
    with rasterio.open(
        path, "w", dtype="uint8", tiled=True, sparse_ok=True, **shape, **UTM
    ) as file:
        file.write(SCENE[..., 0], 1, window=((39_000, 39_096), (100, 228)))
    window = Window(39_000, 100, 96, 128)
    np.testing.assert_array_equal(read(path, None, window).pixels, SCENE[..., 0])
    assert use(path, read_sample).pixels.shape == (1536, 1536)
    with pytest.raises(BadImage, match="too large"):
        read(path)


def test_a_sample_is_the_same_in_any_format(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 4096, (40, 3000), np.uint16)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    raster = use(write_raster(tmp_path / "a.tif", pixels), read_sample)
    assert raster.pixels.shape == (40, 1536)
    np.testing.assert_array_equal(use(tmp_path / "a.png", read_sample).pixels, raster.pixels)


def test_a_virtual_raster_leads_to_no_other_file(tmp_path):
    write_raster(tmp_path / "other.tif", SCENE[..., 0])
    (tmp_path / "a.tif").write_text(
        '<VRTDataset rasterXSize="128" rasterYSize="96"><VRTRasterBand dataType="Byte" band="1">'
        f"<SimpleSource><SourceFilename>{tmp_path}/other.tif</SourceFilename></SimpleSource>"
        "</VRTRasterBand></VRTDataset>"
    )
    with pytest.raises(BadImage, match="not an image"):
        read(tmp_path / "a.tif")


def test_complex_values_are_refused(tmp_path):
    with pytest.raises(BadImage, match="not real"):
        read(write_raster(tmp_path / "a.tif", SCENE[..., 0].astype(np.complex64)))


def test_jpeg_2000_is_refused_by_name(tmp_path):
    with pytest.raises(BadImage, match="JPEG 2000 is not read"):
        read(write_raster(tmp_path / "a.jp2", scene(), "JP2OpenJPEG"))
