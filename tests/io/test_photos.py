import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from dask_structures.errors import BadImage
from dask_structures.io.images import read_images, settle
from dask_structures.io.listing import list_images
from dask_structures.io.location import Location
from dask_structures.model.intake import Intake
from tests.io.samples import header, mean_error, read, scene, write_raster
from tests.shared_data import DATA, needs_data

SCENE = scene()


def encoded(format, pixels=SCENE, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, format, **options)
    return file.getvalue()


def saved(folder, content, name="a.jpg"):
    (folder / name).write_bytes(content)
    return folder / name


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"subsampling": 0}])
@pytest.mark.parametrize("pixels", [SCENE, SCENE[..., 0], SCENE[:1, :1], SCENE[:37, :3]])
def test_a_jpeg_has_pillows_very_pixels(tmp_path, pixels, options):
    path = saved(tmp_path, encoded("JPEG", pixels, **options))
    picture = read(path)
    np.testing.assert_array_equal(picture.pixels, np.asarray(Image.open(path)), strict=True)
    assert picture.pixels.flags.c_contiguous and picture.pixels.flags.writeable


@pytest.mark.parametrize("format", ["PNG", "BMP", "TIFF", "PPM", "WEBP"])
@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
def test_lossless_formats_agree_at_any_size_whatever_the_suffix(tmp_path, format, name):
    path = saved(tmp_path, encoded(format, lossless=True), name)
    np.testing.assert_array_equal(read(path).pixels, SCENE)
    reference = write_raster(tmp_path / "reference.tif", SCENE)
    np.testing.assert_array_equal(read(path, (41, 55)).pixels, read(reference, (41, 55)).pixels)


@pytest.mark.parametrize(
    ("name", "mode"), [("a.jpg", "CMYK"), ("a.tif", "CMYK"), ("a.avif", "RGB")]
)
def test_lossy_forms_come_close(tmp_path, name, mode):
    Image.fromarray(SCENE).convert(mode).save(tmp_path / name)
    assert mean_error(read(tmp_path / name).pixels, SCENE) < 6


def test_a_palette_image_has_its_palettes_colours(tmp_path):
    image = Image.fromarray(SCENE).quantize()
    image.save(tmp_path / "a.png")
    colours = np.reshape(image.getpalette(), (-1, 3))
    np.testing.assert_array_equal(read(tmp_path / "a.png").pixels, colours[np.asarray(image)])


def test_heic_is_read_upright(tmp_path):
    pytest.importorskip("pillow_heif").register_heif_opener()
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(SCENE).save(tmp_path / "a.heic", quality=90, exif=exif.tobytes())
    assert mean_error(read(tmp_path / "a.heic").pixels, np.rot90(SCENE, -1)) < 5


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_orientation_is_applied(tmp_path, format, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    path = saved(tmp_path, encoded(format, exif=exif), f"a.{format}")
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(path.read_bytes())))
    assert header(path).size == (expected.height, expected.width)
    np.testing.assert_array_equal(read(path).pixels, np.asarray(expected))
    small = read(path, (expected.height // 4, expected.width // 4)).pixels
    assert mean_error(small, np.asarray(expected.reduce(4))) < 2


@pytest.mark.parametrize("shape", [(1200, 1600), (1003, 1501)])
def test_shrinking_while_decoding_matches_shrinking_afterwards(tmp_path, shape):
    path = saved(tmp_path, encoded("JPEG", scene(*shape)))
    whole = write_raster(tmp_path / "a.tif", read(path).pixels)
    for size in [(60, 80), (130, 180), (250, 330)]:
        assert mean_error(read(path, size).pixels, read(whole, size).pixels) < 2.5


JPEG = encoded("JPEG")
TABLES = JPEG.index(b"\xff\xdb")
ODDITIES = {
    "stray bytes": JPEG[:TABLES] + b"\0\0\0" + JPEG[TABLES:],
    "stray bytes at the end": JPEG[:-2] + bytes(range(1, 40)) + JPEG[-2:],
    "odd JFIF revision": JPEG.replace(b"JFIF\0\1\1", b"JFIF\0\2\1"),
    "trailer": JPEG + b"a motion photo's video",
    "no end marker": JPEG[:-2],
    "broken EXIF": encoded("JPEG", exif=b"Exif\0\0nonsense"),
}


@pytest.mark.parametrize("content", ODDITIES.values(), ids=ODDITIES)
def test_harmless_oddities_are_read(tmp_path, content):
    path, clean = saved(tmp_path, content), saved(tmp_path, JPEG, "clean.jpg")
    for size in (None, (20, 27)):
        np.testing.assert_array_equal(read(path, size).pixels, read(clean, size).pixels)


def test_a_cameras_second_frame_is_no_page(tmp_path):
    extra = {"save_all": True, "append_images": [Image.new("RGB", (8, 8))]}
    assert mean_error(read(saved(tmp_path, encoded("MPO", **extra))).pixels, SCENE) < 5


def half(content):
    return content[: len(content) // 2]


DAMAGE = {
    "empty": (b"", "empty"),
    "web page": (b"<!DOCTYPE html><title>404</title>", "not an image"),
    "half a JPEG": (half(JPEG), "truncated"),
    "half an odd JPEG": (half(ODDITIES["stray bytes"]), "truncated"),
    "half a JPEG, closed": (half(JPEG) + JPEG[-2:], "truncated"),
    "half a JPEG, then zeros": (half(JPEG) + bytes(len(JPEG) // 2), "truncated"),
    "half a progressive JPEG": (half(encoded("JPEG", progressive=True)), "truncated"),
    **{
        f"half a {format}": (half(encoded(format)), "truncated|cut off")
        for format in ("PNG", "WEBP", "BMP", "TIFF", "GIF", "AVIF")
    },
}


@pytest.mark.parametrize(("content", "reason"), DAMAGE.values(), ids=DAMAGE)
@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
def test_damage_is_a_reason_and_never_half_an_image(tmp_path, capfd, content, reason, name):
    for size in (None, (10, 13)):
        with pytest.raises(BadImage, match=reason):
            read(saved(tmp_path, content, name), size)
    assert capfd.readouterr().err == ""


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF"])
def test_a_file_with_wrong_bytes_is_read_or_bad_and_never_stops_the_run(tmp_path, format):
    random, failures = np.random.default_rng(0), 0
    for _ in range(40):
        content = np.frombuffer(encoded(format, SCENE[-24:, -32:]), np.uint8).copy()
        content[random.integers(0, 180, 2)] = random.integers(0, 256, 2)
        path = saved(tmp_path, content.tobytes(), f"a.{format}")
        try:
            size = header(path).size
            if size[0] * size[1] < 10**6:
                assert read(path).pixels.shape[:2] == size
        except BadImage:
            failures += 1
    assert failures


@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
def test_a_missing_file_says_so(tmp_path, name):
    with pytest.raises(BadImage, match="does not exist"):
        read(tmp_path / name)


def png_claiming(side):
    content = encoded("PNG")
    chunk = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    return content[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + content[33:]


def test_the_pixel_limit_admits_the_largest_photos_and_refuses_from_the_header(tmp_path):
    assert header(saved(tmp_path, png_claiming(14_200))).size == (14_200, 14_200)
    for side in (20_000, 60_000):
        with pytest.raises(BadImage, match="limit is 300 megapixels"):
            header(saved(tmp_path, png_claiming(side)))


@pytest.mark.parametrize("channels", [[0], [0, 1, 2], [0, 1, 2, 0]])
def test_a_16_bit_png_keeps_its_low_bits(tmp_path, channels):
    deep = SCENE[..., channels].astype(np.uint16) * 16 + 1
    path = write_raster(tmp_path / "a.png", deep, "PNG")
    assert header(path).dtype == "uint16"
    np.testing.assert_array_equal(read(path).pixels, deep[..., :3].squeeze())
    with pytest.raises(BadImage, match="truncated"):
        read(saved(tmp_path, half(path.read_bytes())))


@pytest.mark.parametrize("name", ["a.png", "a.webp", "a.tif"])
def test_only_fully_transparent_pixels_have_no_data(tmp_path, name):
    alpha = np.tile(np.arange(128, dtype=np.uint8) // 8, (96, 1))
    Image.fromarray(np.dstack([SCENE, alpha])).save(tmp_path / name, lossless=True)
    pixels, valid = read(tmp_path / name)
    np.testing.assert_array_equal(valid, alpha > 0)
    np.testing.assert_array_equal(pixels[valid], SCENE[valid])


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.webp"])
def test_pages_need_a_selection(tmp_path, name):
    path, second = tmp_path / name, Image.fromarray(SCENE[::-1])
    Image.fromarray(SCENE).save(path, save_all=True, append_images=[second], lossless=True)
    with pytest.raises(BadImage, match=r"2 pages.*--page"):
        read(path)
    with pytest.raises(BadImage, match="no page 3"):
        read(path, page=3)
    np.testing.assert_array_equal(read(path, page=1).pixels, SCENE)
    np.testing.assert_array_equal(read(path, page=2, bands=(3,)).pixels, SCENE[::-1, :, 2])


@needs_data
def test_the_public_samples_look_as_they_do_in_pillow():
    listing = list_images(Location.of(DATA / "formats"))
    readers = read_images(listing.root, listing.names, listing.sizes)
    failed = []
    for name, reader in zip(listing.names, readers, strict=True):
        if isinstance(reader, BadImage):
            failed.append(name)
            continue
        picture = reader.read()
        assert picture.pixels.shape[:2] == reader.header.size
        assert picture.pixels.dtype == reader.header.dtype
        pixels = np.atleast_3d(settle(Intake(), reader).pixels(picture))
        with Image.open(DATA / "formats" / name) as image:
            if not image.mode.startswith("I"):
                expected = np.asarray(ImageOps.exif_transpose(image).convert("RGBA"))[..., :3]
                valid = ... if picture.valid is None else picture.valid
                assert mean_error(pixels[valid], expected[valid]) < 1, name
    assert failed == ["pillow/multipage.tiff"]
