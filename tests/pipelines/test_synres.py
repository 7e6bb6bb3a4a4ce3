"""The whole job, with views of each photo and its masks standing in for the models' output."""

import json
import pickle
import shutil
import subprocess
import sys
import uuid

import cv2
import numpy as np
import pytest

from segmill.engine.errors import SegmillError
from segmill.engine.io.images import read_rgba
from segmill.engine.language.position import has_position
from segmill.engine.synres.refs import read_targets
from segmill.exporters.dataset.manifest import read_manifest
from segmill.exporters.dataset.shards import read_dataset
from segmill.exporters.loader import ShardDataset
from segmill.pipelines.export import export
from segmill.pipelines.preview import preview
from segmill.pipelines.synres import synres
from segmill.pipelines.verify import verify
from tests.command import run_cli
from tests.outside_checker import check_dataset
from tests.support import mask_of, samples_of, save_image

SMALL = {"size": 384, "shard_size": 2, "mosaics": 3}
OUTLIER = "the wall"


def plant(target, folder, name):
    """Three views of the photo. Three expressions find the target, each a little off, and a fourth finds the rest."""
    photo = read_rgba(target.path)[..., :3]
    mask = target.mask() * np.uint8(255)
    folder.mkdir()
    texts = [target.sentences[0], f"a {name}", f"the nice {name} on the left", OUTLIER]
    (folder / "expressions.txt").write_text("\r\n".join(texts), "utf-8-sig")
    for i, view in enumerate([np.s_[::2, ::-2], np.s_[20::2, 20::2], np.s_[::3, ::3]]):
        save_image(folder / f"image-{i}.jpg", photo[view])
        soft = [cv2.blur(np.roll(mask[view], shift, 1), (3, 3)) for shift in (-1, 0, 1)]
        for j, one in enumerate([*soft, 255 - mask[view]]):
            save_image(folder / f"mask-{i}-{j}.png", one)


@pytest.fixture(scope="module")
def refs(data):
    return data / "refs/refs.json"


@pytest.fixture(scope="module")
def own(refs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    found = read_targets(refs)
    names = {category.id: category.name for category in found.categories}
    for target in found.targets:
        plant(target, folder / target.key, names[target.annotations[0].category_id])
    return folder


def run(refs, own, out, settings=None, **options):
    options = {"expressions": own, "drawn": own, "masks": own, "workers": 1} | options
    return synres(refs, out, settings=SMALL | (settings or {}), **options)


@pytest.fixture(scope="module")
def made(refs, own, tmp_path_factory):
    out = tmp_path_factory.mktemp("synres") / "out"
    assert run(refs, own, out, {"triplets": True}).count == 6 * (3 + 3)
    return out


def test_the_labels_are_true(made, refs):
    assert verify(made).faults == [] and check_dataset(made, overlap=True)["samples"] == 36
    targets = read_targets(refs).targets
    tiles = set()
    texts = set()
    for stored in read_dataset(made):
        sample = stored.labels()
        target = targets[int(stored.key) // 100]
        tiles.add(tuple(item.origin for item in sample.objects))
        assert not sample.exhaustive
        for expression in sample.expressions:
            texts.add(expression.text)
            assert expression.targets == [item.id for item in sample.objects]
            assert not has_position(expression.text)
        # Every tile shows the same object, so every mask must cover the colours that the photo's own does.
        picture = read_rgba(stored.jpeg)
        colour = read_rgba(target.path)[target.mask()].mean(0)
        assert all(np.abs(picture[mask_of(item)].mean(0) - colour).max() < 16 for item in sample.objects)
    assert tiles == {("pseudo",), ("host", *["pseudo"] * 3), ("host", *["pseudo"] * 8)}
    # Each of these photos has another object of the target's category, so position can't be cut, nor a noun widened.
    assert OUTLIER not in texts and not any("nice" in text or "animal" in text for text in texts)


def test_a_lone_target_loses_its_position_and_may_become_its_superclass(refs, own, tmp_path):
    coco = json.loads(refs.with_name("instances.json").read_text())
    bear = read_targets(refs).targets[1]
    coco["annotations"] = [one for one in coco["annotations"] if one["id"] == bear.annotations[0].id]
    (tmp_path / "lone.json").write_text(json.dumps(coco))
    own = shutil.copytree(own / bear.key, tmp_path / "own" / bear.key)
    (own / "expressions.txt").write_text("second cat from the door\na cat\nthe nice cat on the left\nthe wall")
    run(tmp_path / "lone.json", own.parent, tmp_path / "out", {"superclass": 1}, images=refs.with_name("images"))
    assert [one.text for one in samples_of(tmp_path / "out")[0].expressions] == ["an animal", "the nice animal"]


def test_it_is_an_ordinary_dataset(made, tmp_path):
    assert preview(made, tmp_path / "sheet.png").count == preview(made, tmp_path / "page.html").count == 36
    assert len(list(ShardDataset(made))) == 36
    for name in ("refcoco", "grefcoco"):
        export(made, tmp_path / name, format=name, workers=1)
    assert len(pickle.loads((tmp_path / "refcoco/refs(unc).p").read_bytes())) == 18
    grefs = json.loads((tmp_path / "grefcoco/grefs(unc).json").read_text())
    assert {len(ref["ann_id"]) for ref in grefs} == {1, 4, 9}


def test_ranks_workers_repairs_and_stores_give_the_same_bytes(made, refs, own, tmp_path):
    same = {"triplets": True}
    url = f"memory://{uuid.uuid4().hex}/out"
    out = tmp_path / "ranks"
    assert [run(refs, own, out, same, rank=rank, world_size=2).finished for rank in (1, 0)] == [False, True]
    (out / "shard-000000.tar").unlink()
    (out / "shard-000001.tar").write_bytes(bytes((out / "shard-000001.tar").stat().st_size))
    assert [run(refs, own, out, same, repair=True, workers=2).made for _ in range(2)] == [24, 0]
    run(refs, own, url, same)
    assert list(read_dataset(out)) == list(read_dataset(url)) == list(read_dataset(made))
    with pytest.raises(SegmillError, match="seed was 0"):
        run(refs, own, out, same | {"seed": 1})


def test_a_target_does_not_depend_on_the_others(made, refs, own, tmp_path):
    records = json.loads(refs.read_text())
    split = [record | {"split": "train" if n == 5 else "val"} for n, record in enumerate(records)]
    (tmp_path / "refs.json").write_text(json.dumps(split))
    (tmp_path / "last.json").write_text(json.dumps(records[5:]))
    files = {"annotations": refs.with_name("instances.json"), "images": refs.with_name("images")}
    run(tmp_path / "last.json", own, tmp_path / "last", {"triplets": True}, **files)
    assert [one[1:] for one in read_dataset(tmp_path / "last")] == [one[1:] for one in read_dataset(made)][-6:]
    key = read_targets(refs).targets[5].key
    shutil.copytree(own / key, tmp_path / "own" / f"{key}_train")
    summary = run(tmp_path / "refs.json", tmp_path / "own", tmp_path / "train", **files)
    assert (summary.tally["targets"], summary.skipped) == (1, {})


def test_ablations(refs, own, tmp_path):
    run(refs, own, tmp_path / "out", {"grouping": False, "mosaic": False, "superclass": 0})
    samples = samples_of(tmp_path / "out")
    lines = {line for path in own.glob("*/*.txt") for line in path.read_text("utf-8-sig").splitlines()}
    assert {expression.text for sample in samples for expression in sample.expressions} == lines
    assert len(samples) == 18 and all([e.targets for e in s.expressions] == [[1], [2], [3], [4]] for s in samples)
    assert check_dataset(tmp_path / "out", overlap=True)["samples"] == 18


def test_faulty_targets_are_named_and_counted(refs, own, tmp_path):
    own = shutil.copytree(own, tmp_path / "own")
    out = tmp_path / "out"
    targets = read_targets(refs).targets
    for path in [*(own / targets[0].key).glob("mask-?-[12].png"), *(own / targets[2].key).glob("mask-1-*")]:
        save_image(path, np.zeros((8, 8)))
    for path in (own / targets[2].key).glob("mask-[02]-[02].png"):
        shutil.copy(path.with_stem(path.stem[:-1] + "1"), path)
    (own / targets[1].key / "mask-2-0.png").unlink()
    coco = json.loads(refs.with_name("instances.json").read_text())
    next(one for one in coco["annotations"] if one["id"] == targets[4].annotations[0].id)["segmentation"] = [[1, 2, 3]]
    (tmp_path / "instances.json").write_text(json.dumps(coco))
    absent = [{"image_id": 1, "ann_id": 1}, {"image_id": targets[0].photo.id, "ann_id": 1}]
    (tmp_path / "refs.json").write_text(json.dumps(json.loads(refs.read_text()) + absent))

    summary = run(tmp_path / "refs.json", own, out, images=refs.with_name("images"))
    named = dict(line.split("\t") for path in out.glob("skipped/*") for line in path.read_text().splitlines())
    assert summary.skipped == dict.fromkeys(named.values(), 1) and len(named) == 5
    assert (named[targets[0].name], named[targets[4].name]) == ("no consensus", "a malformed mask")
    assert summary.tally["empty group masks"] == 1
    shown = {item.segment for sample in samples_of(out)[:3] for item in sample.objects if item.origin == "pseudo"}
    assert shown == {f"{targets[2].key}/image-{i}/group-0" for i in (0, 2)}

    assert [shard.count for shard in read_manifest(out).shards] == [0, 6, 3]
    assert verify(out).faults == [] and check_dataset(out, overlap=True)["samples"] == len(list(ShardDataset(out))) == 9
    assert preview(out, tmp_path / "page.html").count == 9
    assert run(tmp_path / "refs.json", own, out, images=refs.with_name("images"), repair=True).made == 0
    export(out, tmp_path / "export", format="grefcoco", workers=1)
    assert len(json.loads((tmp_path / "export/grefs(unc).json").read_text())) == 9
    dali = pytest.importorskip("nvidia.dali")
    paths, indexes = ([str(path) for path in sorted(out.glob(pattern))] for pattern in ("*.tar", "*.idx"))
    with dali.Pipeline(batch_size=9, num_threads=1, device_id=None) as pipeline:
        pipeline.set_outputs(dali.fn.readers.webdataset(paths=paths, index_paths=indexes, ext=["json"]))
    (labels,) = pipeline.run()
    assert [labels.at(i).tobytes() for i in range(9)] == [stored.json for stored in read_dataset(out)]


def test_mistakes(refs, own, tmp_path):
    for message, options in {
        "`masks` needs": {"drawn": None},
        "none of the targets": {"masks": tmp_path},
        "photo is missing": {"images": tmp_path},
        "no setting grid": {"settings": {"grid": 2}},
        "came out empty.*no consensus": {"settings": {"tau": 1}},
    }.items():
        with pytest.raises(SegmillError, match=message):
            run(refs, own, tmp_path / "out", **options)
    assert not (tmp_path / "out/manifest.json").exists()


def test_the_command_imports_no_torch_when_every_result_is_given(refs, own, tmp_path):
    flags = ["--expressions", own, "--drawn", own, "--masks", own, "--size", "96", "--no-mosaic", "--workers", "1"]
    command = [sys.executable, "-X", "importtime", shutil.which("segmill", path=f"{sys.prefix}/bin"), "synres"]
    done = subprocess.run([*command, refs, tmp_path / "out", *flags], capture_output=True, text=True)
    assert "has 18 images" in done.stdout and " numba\n" in done.stderr and " torch\n" not in done.stderr
    assert (
        "no sentences" in run_cli("synres", refs.with_name("instances.json"), tmp_path / "x", "--text", "refs").stderr
    )
