"""On a tiny DINOv2 with random weights, so that nothing is downloaded."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import dask_structures as dst
from dask_structures.model.blocks import deep
from dask_structures.model.blocks.deep import DeepFeatures


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    torch.manual_seed(0)
    sizes = {"hidden_size": 12, "num_hidden_layers": 1, "num_attention_heads": 2}
    folder = tmp_path_factory.mktemp("dinov2")
    transformers.Dinov2Model(transformers.Dinov2Config(**sizes)).save_pretrained(folder)
    return DeepFeatures(str(folder))


@pytest.mark.parametrize(
    ("shape", "block"), [((1, 1), (0, 0)), ((50, 70), (3, 1)), ((600, 1100), (33, 64))]
)
def test_each_patch_lies_on_its_block(tiny, shape, block):
    image = np.full(shape, 40, np.uint8)
    plain = tiny(image)
    image[16 * block[0] :, 16 * block[1] :][:16, :16] = 250
    change = np.linalg.norm(tiny(image) - plain, axis=0)
    assert change.shape == (-(-shape[0] // 16), -(-shape[1] // 16))
    assert change[block] == change.max() > 0


def test_grey_equals_three_equal_channels(tiny):
    grey = np.random.default_rng(0).integers(256, size=(40, 40), dtype=np.uint8)
    np.testing.assert_allclose(tiny(grey), tiny(np.dstack([grey] * 3).astype("f4")), atol=1e-5)


def test_threads_share_one_network(tiny):
    deep._load.cache_clear()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(tiny, np.zeros((8, 16, 16), np.uint8)))
    assert deep._load.cache_info().misses == 1


def test_the_preset_trains_saves_and_predicts(tiny, tmp_path):
    masks = np.random.default_rng(0).integers(2, size=(5, 5, 6), dtype=np.uint8)
    images = (40 + 150 * masks).repeat(16, axis=1).repeat(16, axis=2)
    dst.StructureClassifier("manmade-deep", features=tiny).fit(images, masks).save(tmp_path / "m")
    np.testing.assert_array_equal(dst.load_model(tmp_path / "m").predict(images[0]).label, masks[0])


def test_a_folder_without_weights_is_one_line(tiny, tmp_path):
    with pytest.raises(dst.StructuresError, match=r"^cannot load [^\n]*$"):
        DeepFeatures(str(tmp_path))(np.zeros((16, 16), np.uint8))


def test_without_torch_the_error_names_the_extra(towns, tmp_path):
    script = "import sys; sys.modules['torch'] = None; from dask_structures.cli import main; main()"
    arguments = towns / "images", tmp_path / "m", "--masks", towns / "masks"
    command = [sys.executable, "-c", script, "train", *arguments, "--preset", "manmade-deep"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert "pip install 'dask-structures[deep]'" in result.stderr
