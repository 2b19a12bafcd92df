import numpy as np
import pytest

from dask_structures.errors import StructuresError
from dask_structures.io.masks import open_masks, read_ahead
from dask_structures.jobs.evaluate import score_store
from dask_structures.jobs.export import export
from dask_structures.model.encoding import EncodingOptions
from tests.jobs.graded import grey, labelled, random_ids, save
from tests.s3 import s3  # noqa: F401


@pytest.mark.parametrize("format", ["png", "geotiff"])
def test_masks_go_to_a_bucket_and_come_back(s3, tmp_path, monkeypatch, format):  # noqa: F811
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    ids = {f"é [{number:02}].png": random_ids(number, (40, 50)) for number in range(40)}
    for name, values in ids.items():
        images = save(tmp_path / "images", name, grey(values))
    store, folder = labelled(images), s3.store.location / f"exported-{format}"
    export(store, folder, format)
    export(store, folder, format)

    masks = open_masks(folder).pair(list(ids))
    for mask, values in zip(read_ahead(masks), ids.values(), strict=True):
        np.testing.assert_array_equal(mask.raw(None)[0], values)
    confusion = score_store(store, folder, EncodingOptions()).tally.confusion
    assert np.trace(confusion) == confusion.sum() == 40 * 12

    folder.fs.pipe_file(masks[0].location.path, b"retouched")
    with pytest.raises(StructuresError, match="--overwrite"):
        export(store, folder, format)
