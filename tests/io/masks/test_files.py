import pickle
from unicodedata import normalize

import fsspec
import numpy as np
import pytest
import rasterio
from PIL import Image

from dask_structures.errors import StructuresError
from dask_structures.io.listing import list_images
from dask_structures.io.location import Location
from dask_structures.io.masks import open_masks
from dask_structures.model.encoding import EncodingOptions, MaskSurvey, settle_encoding
from dask_structures.model.grid import Window
from dask_structures.model.picture import Georeference
from tests.io.masks.helpers import class_ids, only_mask
from tests.shared_data import DATA, needs_data

IDS = np.random.default_rng(0).integers(0, 2, (20, 30)).astype(np.uint8)
COLOURS = np.array([(60, 16, 152), (132, 41, 246)], np.uint8)


def paletted(indices, colours):
    image = Image.fromarray(indices)
    image.putpalette(np.array(colours, np.uint8).tobytes())
    return image


@pytest.mark.parametrize("suffix", ["png", "TIF"])
@pytest.mark.parametrize(
    "image",
    [
        Image.fromarray(IDS),
        Image.fromarray(IDS * 255),
        Image.fromarray(IDS == 1),
        Image.fromarray(IDS.astype(np.uint16)),
        Image.fromarray(IDS).convert("RGB"),
        Image.fromarray(IDS * 255).convert("RGBA"),
        Image.fromarray(IDS).convert("LA"),
        paletted(IDS, COLOURS),
        paletted(IDS, [0, 0, 0, 255, 255, 255]),
        paletted(1 - IDS, [255, 255, 255, 0, 0, 0]),
        paletted(1 - IDS, [1, 1, 1, 0, 0, 0]),
    ],
)
def test_the_same_mask_however_it_was_saved(tmp_path, image, suffix):
    image.save(tmp_path / f"a.{suffix}")
    mask = pickle.loads(pickle.dumps(only_mask(tmp_path)))
    np.testing.assert_array_equal(class_ids(mask, IDS.shape), IDS)


@pytest.mark.parametrize("suffix", ["png", "bmp", "webp", "gif", "tif"])
@pytest.mark.parametrize("image", [Image.fromarray(COLOURS[IDS]), paletted(1 - IDS, COLOURS[::-1])])
def test_colours_are_the_same_in_rgb_and_in_any_palette(tmp_path, image, suffix):
    image.save(tmp_path / f"a.{suffix}", lossless=True)
    ids = class_ids(only_mask(tmp_path), IDS.shape, classes="a=#3c1098,b=(132,41,246)")
    np.testing.assert_array_equal(ids, IDS)


def test_transparent_paint_is_unlabelled_unless_it_is_named(tmp_path):
    rgba = np.dstack([COLOURS[IDS], np.full_like(IDS, 255)])
    rgba[0, :, 3] = 0
    Image.fromarray(rgba).save(tmp_path / "a.png")
    mask = only_mask(tmp_path)
    assert set(class_ids(mask, IDS.shape, classes="a=#3c1098,b=#8429f6")[0]) == {255}
    assert set(class_ids(mask, IDS.shape, classes="a=transparent,b=#3c1098+#8429f6")[0]) == {0}


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_masks_own_orientation_is_applied(tmp_path, orientation, suffix):
    turned = np.rot90(IDS, -1)
    stored = [
        IDS,
        IDS[:, ::-1],
        IDS[::-1, ::-1],
        IDS[::-1],
        IDS.T,
        np.rot90(IDS),
        turned[::-1],
        turned,
    ]
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(stored[orientation - 1]).save(tmp_path / f"a.{suffix}", exif=exif)
    np.testing.assert_array_equal(class_ids(only_mask(tmp_path), IDS.shape), IDS)


def test_geotiff_masks_by_window_with_no_data_and_in_the_right_place(tmp_path):
    values = IDS.astype(np.float32)
    values[5, 7], values[5, 8] = -9999, np.nan
    place = Georeference("EPSG:32616", (0.5, 0, 700_000, 0, -0.5, 3_700_000), 0.5)
    profile = {"crs": place.crs, "transform": rasterio.Affine(*place.transform), "nodata": -9999}
    with rasterio.open(
        tmp_path / "a.tif", "w", "GTiff", 30, 20, 1, dtype="float32", **profile
    ) as file:
        file.write(values, 1)
    mask = only_mask(tmp_path)
    ids = class_ids(mask, IDS.shape, place, Window(5, 7, 1, 4))
    assert ids.tolist() == [[255, 255, *IDS[5, 9:11]]]
    with pytest.raises(StructuresError, match=r"a\.tif.*elsewhere"):
        class_ids(mask, IDS.shape, place._replace(transform=(0.5, 0, 700_005, 0, -0.5, 3_700_000)))


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_masks_on_another_file_system(tmp_path, suffix):
    Image.fromarray(IDS).save(tmp_path / f"a.{suffix}")
    url = f"memory://{tmp_path.name}"
    fsspec.filesystem("memory").put_file(tmp_path / f"a.{suffix}", f"{url}/a.{suffix}")
    np.testing.assert_array_equal(class_ids(only_mask(url), IDS.shape), IDS)


@pytest.mark.parametrize("suffix", ["png", "tif", "jpg"])
@pytest.mark.parametrize("share", [0, 0.6])
def test_damaged_and_lossy_masks_are_named(tmp_path, suffix, share):
    file = tmp_path / f"a.{suffix}"
    Image.fromarray(IDS).save(file)
    content = file.read_bytes()
    file.write_bytes(content if suffix == "jpg" else content[: int(share * len(content))])
    with pytest.raises(StructuresError, match=f"a.{suffix}"):
        only_mask(tmp_path).survey()


def test_the_fingerprint_follows_the_file(tmp_path):
    Image.fromarray(IDS).save(tmp_path / "a.png")
    before = only_mask(tmp_path).fingerprint
    assert only_mask(tmp_path).fingerprint == before
    Image.fromarray(IDS * 0).save(tmp_path / "a.png")
    assert only_mask(tmp_path).fingerprint != before


def paired(folder, files, names):
    for file in files:
        (folder / file).parent.mkdir(exist_ok=True)
        (folder / file).write_bytes(b"?")
    return [mask and mask.file for mask in open_masks(folder).pair(names)]


def test_pairing(tmp_path):
    accent = normalize("NFD", "café [1].PNG")
    files = ["a.jpg.png", "a.png", "x/a.png", accent, "v1.2.png", "._b.png", "classes.json"]
    names = ["a.jpg", "a.png", "x/a.JPG", "café [1].jpg", "v1.2.jpg", "b.jpg"]
    assert paired(tmp_path, files, names) == [*files[:5], None]


def test_images_beside_labelme_files_are_no_masks(tmp_path):
    assert paired(tmp_path, ["a.png", "a.json", "b.png"], ["a.png", "b.png"]) == ["a.json", None]


@pytest.mark.parametrize(
    ("files", "names", "message"),
    [
        (["a.png"], ["a.jpg", "a.png"], "mask of a.jpg or of a.png"),
        (["a.png", "a.json"], ["a.jpg"], "could both be"),
        (["a_mask.png"], ["a.jpg"], "a.jpg would be a.png.*a_mask.png"),
        ([], ["a.jpg"], "no masks in"),
    ],
)
def test_doubtful_pairings(tmp_path, files, names, message):
    with pytest.raises(StructuresError, match=message):
        paired(tmp_path, files, names)


def test_one_mask_pairs_with_one_image_of_any_name(tmp_path):
    Image.fromarray(IDS).save(tmp_path / "truth.png")
    assert only_mask(tmp_path / "truth.png").file == "truth.png"


@needs_data
def test_dubai_mixes_rgb_files_with_palettes_in_several_orders():
    names = list_images(Location.of(DATA / "dubai/train/images")).names
    masks = open_masks(DATA / "dubai/train/masks").pair(names)
    survey = sum((mask.survey() for mask in masks), MaskSurvey())
    with pytest.raises(StructuresError, match="name the colours"):
        settle_encoding(survey, EncodingOptions())
    classes = "rest=#8429f6+#6ec1e4+#fedd3a+#e2a929,building=#3c1098"
    encoding = settle_encoding(survey, EncodingOptions.parse(classes, "#9b9b9b,#000000"))
    assert encoding.classes == ("rest", "building")
