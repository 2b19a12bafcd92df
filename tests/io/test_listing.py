import os
import zipfile

import pytest
from PIL import Image

from dask_structures.errors import StructuresError
from dask_structures.io.images import read_images
from dask_structures.io.listing import list_files, list_images
from dask_structures.io.location import Location

NAMES = ["B.JPG", "a.jpg", "a.png", "trip [2020]/café 1.jpg", "trip [2020]/deep/c[1].tif"]
LITTER = [".DS_Store", "._a.jpg", "Thumbs.db", "__MACOSX/a.jpg", "out.zarr/a.png", "notes.md"]


@pytest.fixture
def folder(tmp_path):
    for name in NAMES + LITTER:
        path = tmp_path / "photos [raw]" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(name)
    return tmp_path / "photos [raw]"


def listed(place):
    return list_images(Location.of(place))


def test_a_folder_lists_its_images_and_no_litter(folder):
    listing = listed(folder)
    assert (listing.root, listing.names) == (Location.of(folder), NAMES)
    assert listing.sizes.tolist() == [len(name.encode()) for name in NAMES]
    assert list_files(Location.of(folder), [".md"]).names == ["notes.md"]


@pytest.mark.parametrize(
    ("pattern", "root", "names"),
    [
        ("*", "", NAMES[:3]),
        ("[ab].???", "", ["a.jpg", "a.png"]),
        ("**/*.jpg", "", ["a.jpg", NAMES[3]]),
        ("*/deep/c[1].tif", "", NAMES[4:]),
        ("trip [2020]/*.jpg", "trip [2020]", ["café 1.jpg"]),
        ("trip [2020]/deep/c[1].tif", "trip [2020]/deep", ["c[1].tif"]),
    ],
)
def test_a_glob_is_rooted_at_its_fixed_part(folder, pattern, root, names):
    listing = listed(folder / pattern)
    assert (listing.root, listing.names) == (Location.of(folder / root), names)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_list_saved_on_windows(folder, encoding):
    lines = ["trip [2020]\\café 1.jpg", "", f'"{folder}/a.png" ', ".\\a.png", "gone.jpg"]
    lines += ["Thumbs.db", "trip [2020]"]
    (folder / "list.txt").write_bytes("\r\n".join(lines).encode(encoding))
    listing = listed(folder / "list.txt")
    assert listing.root == Location.of(folder)
    assert listing.names == ["a.png", "gone.jpg", NAMES[3]]
    assert (listing.sizes > 0).tolist() == [True, False, True]


def test_a_list_of_files_elsewhere_is_rooted_at_their_common_folder(folder):
    (folder.parent / "lists").mkdir()
    file = folder.parent / "lists" / "a.txt"
    file.write_text(f"../{folder.name}/a.jpg\n{folder / NAMES[3]}\n")
    listing = listed(file)
    assert (listing.root, listing.names) == (Location.of(folder), ["a.jpg", NAMES[3]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("café.jpg".encode("cp1252"), "save it as UTF-8"),
        (b"C:\\photos\\a.jpg", "none of the files"),
        (b"a.jpg\nmemory://b.jpg", "mixes file systems"),
        (b"memory://a.jpg?sig=1\nmemory://b.jpg?sig=2", "query strings"),
        (b"\r\n", "no images"),
    ],
)
def test_an_unusable_list_says_why(folder, content, message):
    (folder / "list.txt").write_bytes(content)
    with pytest.raises(StructuresError, match=message):
        listed(folder / "list.txt")


@pytest.mark.parametrize(
    ("place", "message"),
    [
        ("gone", "gone does not exist"),
        ("gone/*.jpg", "gone does not exist"),
        ("*.bmp", "no images"),
    ],
)
def test_nothing_to_list_is_an_error(folder, place, message):
    with pytest.raises(StructuresError, match=message):
        listed(folder / place)


def test_links_are_followed_but_not_in_circles(folder, tmp_path):
    links = tmp_path / "links"
    links.mkdir()
    (links / "again").symlink_to(links)
    (links / "dangling.jpg").symlink_to(tmp_path / "gone.jpg")
    (links / "knot.jpg").symlink_to(links / "knot.jpg")
    for name in ("one", "two"):
        (links / name).symlink_to(folder / "trip [2020]" / "deep")
    assert listed(links).names == ["dangling.jpg", "knot.jpg", "one/c[1].tif", "two/c[1].tif"]


def test_a_stamp_follows_the_target_of_a_link(folder):
    (folder / "link.jpg").symlink_to(folder / "a.jpg")
    before = listed(folder)
    os.utime(folder / "a.jpg", ns=(1, 1))
    changed = before.stamps != listed(folder).stamps
    assert [before.names[index] for index in changed.nonzero()[0]] == ["a.jpg", "link.jpg"]


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_awkward_names_are_text_and_can_be_read(tmp_path, suffix):
    stems = [os.fsdecode(b"caf\xe9"), "a#b?c=d", "a!b::c", "100%20", "new\nline"]
    for stem in stems:
        try:
            Image.new("L", (3, 2)).save(tmp_path / (stem + suffix))
        except OSError:
            pytest.skip("this file system takes only ordinary names")
    listing = listed(tmp_path)
    assert len({name.encode() for name in listing.names}) == len(stems)
    for reader in read_images(listing.root, listing.names, listing.sizes):
        assert reader.read().pixels.shape == (2, 3)


def test_an_archive_is_a_source(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in NAMES + LITTER:
            archive.writestr(f"photos/{name}", name)
    assert listed(f"zip://photos::{tmp_path}/a.zip").names == NAMES
    assert listed(f"zip://::{tmp_path}/a.zip").names == [f"photos/{name}" for name in NAMES]
    assert listed(f"zip://photos/a.*::{tmp_path}/a.zip").names == ["a.jpg", "a.png"]
