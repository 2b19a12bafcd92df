from pathlib import PurePosixPath, PureWindowsPath

import numpy as np

from dask_structures.io.exports.folder import file_stems


def test_stems_are_kept_unless_they_collide():
    names = ["a.jpg", "a.png", "x/a.jpg", "B.jpg", "b.png", "v1.2/c"]
    assert file_stems(names) == ["a.jpg", "a.png", "x/a", "B.jpg", "b.png", "v1.2/c"]


def test_any_names_get_distinct_files_inside_the_folder():
    rng = np.random.default_rng(0)
    pieces = ["..", ".", "/", "\\", "a", "A", ".jpg", ".png", "_", "::", "\0", "é" * 130]
    names = sorted({"".join(rng.choice(pieces, rng.integers(1, 7))) for _ in range(3000)})
    stems = file_stems(names)
    assert len({stem.casefold() for stem in stems}) == len(names)
    for stem in stems:
        for path in (PurePosixPath(f"{stem}.png"), PureWindowsPath(f"{stem}.png")):
            assert not path.root and ".." not in path.parts and path.as_posix() == f"{stem}.png"
        assert "::" not in stem and len(f"{stem}.overlay.jpg".rpartition("/")[2].encode()) <= 255
