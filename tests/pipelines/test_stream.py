import json
import re
import runpy
import sys

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from segmill.engine.compositor.backends import Backends
from segmill.engine.errors import SegmillError
from segmill.exporters.loader import ShardDataset
from segmill.pipelines.compose import compose
from segmill.pipelines.stream import SceneStream
from tests.support import ROOT, save_image, slow

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")

TINY = {"size": (64, 48), "layout.objects": (2, 4), "seed": 3}


def assert_same_labels(made, stored):
    assert made.keys() == stored.keys()
    for key, value in stored.items():
        if isinstance(value, torch.Tensor):
            assert made[key].dtype == value.dtype and torch.equal(made[key].cpu(), value), key
        else:
            assert made[key] == value, key


@pytest.fixture
def hosts(tmp_path):
    """A photo with a crowd and two objects that overlap."""
    save_image(tmp_path / "images" / "a.png", np.full((48, 64, 3), 90))
    polygons = [[0, 0, 64, 0, 64, 12, 0, 12], [2, 8, 50, 8, 50, 46, 2, 46], [30, 4, 62, 4, 62, 40]]
    content = {
        "images": [{"id": 1, "file_name": "a.png", "width": 64, "height": 48}],
        "categories": [{"id": 500, "name": "rug"}],
        "annotations": [
            {"id": n + 1, "image_id": 1, "category_id": 500, "iscrowd": int(n == 0), "segmentation": [polygon]}
            for n, polygon in enumerate(polygons)
        ],
    }
    (tmp_path / "hosts.json").write_text(json.dumps(content))
    return {"backgrounds.annotations": tmp_path / "hosts.json", "backgrounds.folder": tmp_path / "images"}


@pytest.mark.parametrize("hosted", [False, True])
def test_the_stream_has_the_labels_that_compose_writes(demo_bank, tmp_path, hosts, device, hosted):
    settings = TINY | (hosts if hosted else {})
    compose(demo_bank, tmp_path / "out", 3, settings=settings | {"quality": 100}, workers=1, device="cpu")
    stream = SceneStream(demo_bank, 3, settings=settings, device=Backends(device, "turbo", "turbo"), cache_mb=8)
    shards = ShardDataset(tmp_path / "out")
    assert stream.classes == shards.classes
    for (image, target), (decoded, stored) in zip(list(stream), shards, strict=True):
        assert_same_labels(target, stored)
        assert (500 in target["category_ids"]) == hosted
        assert image.device.type == target["masks"].device.type == target["boxes"].device.type == (device or "cpu")
        assert (image.cpu() - decoded).abs().mean() < 0.03


@pytest.mark.parametrize("device", ["numba", slow("triton")], indirect=True)
def test_a_wholly_hidden_slot_has_no_mask(demo_bank, tmp_path, device):
    piled = {"layout.kind": "random", "layout.min_visible": 0, "layout.mean_visible": 0, "layout.objects": 14}
    settings = piled | {"size": 32, "layout.size_edges": (0.02, 0.04, 0.5, 0.6)}
    compose(demo_bank, tmp_path / "out", 2, settings=settings, workers=1, device="cpu")
    stream = SceneStream(demo_bank, 2, settings=settings, device=Backends(device, "turbo", "turbo"), cache_mb=8)
    stored = [target for _, target in ShardDataset(tmp_path / "out")]
    assert min(len(target["masks"]) for target in stored) < 14
    for (_, made), target in zip(stream, stored, strict=True):
        assert_same_labels(made, target)


def test_ranks_and_workers_share_each_epochs_new_scenes(demo_bank, tmp_path):
    compose(demo_bank, tmp_path / "out", 22, settings=TINY, workers=1, device="cpu")
    made = []
    for rank in range(2):
        options = {"settings": TINY, "batch_size": 5, "device": "cpu", "cache_mb": 8}
        stream = SceneStream(demo_bank, 11, rank=rank, world_size=2, **options)
        loader = DataLoader(stream, batch_size=None, num_workers=3, persistent_workers=True)
        for epoch in range(2):
            stream.set_epoch(epoch)
            batches = [targets for _, targets in loader]
            assert len(batches) == len(loader) == 2
            made += [target for targets in batches for target in targets]
    made.sort(key=lambda target: target["image_id"])
    for target, (_, stored) in zip(made, ShardDataset(tmp_path / "out"), strict=True):
        assert_same_labels(target, stored)


def test_mistakes_are_raised_before_any_worker_starts(demo_bank):
    with pytest.raises(SegmillError, match="how many scenes"):
        SceneStream(demo_bank)
    with pytest.raises(SegmillError, match="no setting"):
        SceneStream(demo_bank, 4, settings={"layout.object": 3})


def test_the_documented_example_learns(demo_bank, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["train.py", str(demo_bank), str(tmp_path), "--count", "160", "--epochs", "5"])
    runpy.run_path(str(ROOT / "docs" / "examples" / "train.py"), run_name="__main__")
    before, after = map(float, re.findall(r"foreground IoU ([\d.]+)", capsys.readouterr().out))
    assert after > before + 0.1
