import numpy as np
import pytest

from dask_structures.errors import BadImage, StructuresError
from dask_structures.io.images import ArrayReader, settle
from dask_structures.model import nodata
from dask_structures.model.intake import Intake, IntakeSurvey, site_validity
from dask_structures.model.picture import Georeference, Header, Picture
from tests.io.samples import scene

SCENE = scene()
WIDE = SCENE.astype(np.uint16)
NOISE = np.random.default_rng(0).normal(size=(96, 128))


def raster(metres, size=(900, 600)):
    return Header(size, "uint16", True, Georeference("EPSG:32616", (1, 0, 0, 0, -1, 0), metres))


def surveyed(*images):
    surveys = (IntakeSurvey.of(Header(pixels.shape[:2]), Picture(pixels)) for pixels in images)
    return sum(surveys, IntakeSurvey())


@pytest.mark.parametrize(
    ("size", "working"),
    [((3000, 4000), (288, 384)), ((100, 200), (100, 200)), ((1, 9000), (1, 384))],
)
def test_photos_shrink_to_the_longest_side_and_never_grow(size, working):
    assert Intake(384).working_size(Header(size)) == working


@pytest.mark.parametrize("header", [raster(0.5), Header((30_000, 20_000), windowed=True)])
def test_a_map_is_shrunk_only_on_request(header):
    with pytest.raises(BadImage, match=r"--scale native.*--scale N"):
        Intake(384).working_size(header)
    assert Intake(384).at_scale("native").working_size(header) == header.size
    assert Intake(384).at_scale(300).working_size(header) == (300, 200)


def test_rasters_are_brought_to_the_trained_pixel_size_or_refused():
    intake = Intake(pixel_size=0.5)
    assert intake.working_size(raster(0.1)) == (180, 120)
    for header in (raster(0.45), raster(0.7), Header((900, 600))):
        assert intake.working_size(header) == (900, 600)
    with pytest.raises(BadImage, match=r"30 m wide.*0\.5 m"):
        intake.working_size(raster(30))
    assert intake.at_scale("native").working_size(raster(30)) == (900, 600)


def test_8_bit_pixels_pass_through():
    assert Intake(intensity_range=(0, 4095)).pixels(Picture(SCENE)) is SCENE


@pytest.mark.parametrize("dimming", [1, 5], ids=["bright", "dark"])
@pytest.mark.parametrize(
    "save",
    [
        lambda levels: levels,
        lambda levels: levels * 257,
        lambda levels: levels << 8,
        lambda levels: levels << 4,
        lambda levels: np.rint(levels * (4095 / 255)).astype(np.int32),
        lambda levels: levels * 4,
        lambda levels: levels / 255,
        lambda levels: levels.astype(np.float32),
    ],
)
def test_the_same_picture_however_deeply_it_was_saved(save, dimming):
    pixels = Intake().pixels(Picture(save(WIDE // dimming)))
    assert pixels.dtype == np.float32
    np.testing.assert_array_equal(pixels, SCENE // dimming)

    deep, plain = ArrayReader(save(WIDE // dimming)), ArrayReader(SCENE // dimming)
    for size in [(48, 64), (70, 93)]:
        errors = settle(Intake(), deep).pixels(deep.read(size)) - plain.read(size).pixels
        is_exact = deep.header.dtype != "int32"
        assert abs(errors).max() <= 1 and abs(errors).mean() < (1e-3 if is_exact else 0.15)


def test_a_sensors_glints_neither_darken_the_scene_nor_clip():
    sensor = (WIDE * 7.9 + NOISE[..., None].clip(0)).astype(np.uint16)
    sensor[50, 50:60] = 3500
    pixels = Intake().pixels(Picture(sensor))
    assert pixels.mean() == pytest.approx(SCENE.mean(), rel=0.05)
    assert pixels.max() > 400


@pytest.mark.parametrize(
    "empty",
    [
        (100 + 20 * NOISE).astype(np.uint16),
        (3000 + 200 * NOISE).astype(np.uint16),
        NOISE,
        0 * NOISE,
    ],
)
def test_an_empty_scenes_noise_is_not_stretched(empty):
    assert Intake().pixels(Picture(empty)).std() <= 2.05


@pytest.mark.parametrize("odd", [SCENE / 10 - 30, SCENE / 25, SCENE * 1e-9, SCENE * 1e4])
def test_unusual_scales_must_be_named(odd):
    with pytest.raises(BadImage, match="--intensity-range LOW HIGH"):
        Intake().settled(Picture(odd))
    named = Intake(intensity_range=(odd.min(), odd.max())).settled(Picture(odd))
    assert abs(named.pixels(Picture(odd)) - SCENE).max() < 0.01


def test_a_stored_range_holds_for_every_scene_but_not_for_other_units():
    intake = Intake(intensity_range=(100, 2000))
    for pixels in (WIDE, WIDE * 16, np.zeros((9, 9), np.float32)):
        assert intake.settled(Picture(pixels)) == intake
    for pixels in (WIDE * 257, SCENE / 255):
        with pytest.raises(BadImage, match="expects 100 to 2000"):
            intake.settled(Picture(pixels))


@pytest.mark.parametrize("options", [{"intensity_range": (5, 5)}, {"longest_side": 0}])
def test_impossible_settings_are_refused(options):
    with pytest.raises(StructuresError, match="must"):
        Intake(**options)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_no_data_is_filled_without_an_edge(dtype):
    y, x = np.mgrid[:200, :300]
    valid = x + y > 190
    pixels = np.where(valid, 200 + x // 20, 0 if dtype == np.uint8 else np.nan).astype(dtype)
    filled = Intake(intensity_range=(0, 255)).pixels(Picture(pixels, valid)).astype(float)
    np.testing.assert_array_equal(filled[valid], pixels[valid])
    assert np.isfinite(filled).all() and not pixels[0, 0] > 0
    near = x + y > 190 - 90
    assert max(abs(slope[near]).max() for slope in np.gradient(filled)) <= 1


@pytest.mark.parametrize("seed", range(8))
def test_tiles_are_filled_as_the_whole_is(seed, monkeypatch):
    random = np.random.default_rng(seed)
    shape = random.integers(400, 520, 2)
    pixels = random.uniform(0, 255, (*shape, 3)).astype((np.uint8, np.float32)[seed % 2])
    valid = random.random(shape) < (0.0002, 0.5)[seed // 4]
    valid[:250, :250] &= seed % 4 < 2
    intake = Intake(intensity_range=(0, 255))
    whole = intake.pixels(Picture(pixels, valid))
    monkeypatch.setattr(nodata, "_PIECE", 96)
    np.testing.assert_array_equal(intake.pixels(Picture(pixels, valid)), whole)
    tile = np.s_[16 * random.integers(1, 4) : 383, 48:391]
    part = intake.pixels(Picture(pixels[tile].copy(), valid[tile].copy()))
    core = np.s_[intake.reach : -intake.reach, intake.reach : -intake.reach]
    np.testing.assert_array_equal(part[core], whole[tile][core])


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 3)])
def test_a_picture_without_any_data_is_flat(shape):
    pixels = Intake().pixels(Picture(np.full(shape, np.nan), np.zeros(shape, bool)))
    np.testing.assert_allclose(pixels, 128, rtol=1e-5)


def test_a_site_needs_half_of_its_own_pixels():
    valid = np.zeros((20, 36), bool)
    valid[:8, :16] = valid[:7, 16:32] = valid[18:, 32:] = True
    assert site_validity(valid, 16).tolist() == [[True, False, False], [False, False, True]]


def test_a_survey_finds_one_range_for_the_whole_set_in_any_order():
    images = [WIDE * 2 + 29_000, WIDE + 29_000, np.full((9, 9), 29_100, np.uint16)]
    intake = surveyed(*images).intake(None)
    assert intake == surveyed(*images[::-1]).intake(None)
    assert intake.intensity_range == pytest.approx((29_050, 29_500), abs=40)
    assert surveyed(SCENE).intake(384) == Intake(384)


def test_mixed_depths_agree_or_say_what_to_do():
    assert surveyed(SCENE, WIDE * 16).intake(None).intensity_range == (0, 4095)
    assert surveyed(SCENE, SCENE / 255).intake(None).intensity_range == (0, 1)
    for images in [(SCENE, WIDE + 29_000), (SCENE / 255, WIDE * 257)]:
        with pytest.raises(StructuresError, match="--intensity-range"):
            surveyed(*images).intake(None)
        assert surveyed(*images).intake(None, (0, 9)).intensity_range == (0, 9)


def test_a_survey_takes_the_coarsest_pixel_size_that_is_no_outlier():
    surveys = (IntakeSurvey.of(raster(metres), None) for metres in (0.3, 0.3, 0.3, 0.5, 30))
    survey = sum(surveys, IntakeSurvey())
    assert survey.intake(None).pixel_size == 0.5
    assert survey.intake(384).pixel_size is None
