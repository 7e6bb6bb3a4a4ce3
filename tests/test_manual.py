"""The manual's commands run, and its links lead somewhere."""

import json
import re
import runpy
import shlex
import shutil
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torchvision.models import resnet18

from segmill.pipelines.cli import app
from tests.support import ROOT, save_image

PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL)


def test_the_tutorial_trains_a_detector(data, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save_file(resnet18().state_dict(), "resnet.safetensors")
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_: "resnet.safetensors")
    shutil.copytree(data / "cutouts", "cutouts")
    rng = np.random.default_rng(0)
    for name in ("photos/a.jpg", "photos/b.jpg", "labelled/c.jpg"):
        save_image(tmp_path / name, rng.integers(0, 256, (6, 8, 3)).repeat(50, 0).repeat(50, 1))
    labels = {
        "images": [{"id": 1, "file_name": "c.jpg", "width": 400, "height": 300}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [50, 50, 100, 100]}],
        "categories": [{"id": 1, "name": min(path.name for path in (tmp_path / "cutouts").iterdir())}],
    }
    (tmp_path / "labelled" / "labels.json").write_text(json.dumps(labels))

    script = "".join(blocks("tutorial.md", "sh"))
    script = script.replace("--count 1000", "--count 8 --workers 1").replace("--steps 400", "--steps 2 --size 64")
    for program, *arguments in map(shlex.split, script.splitlines()):
        if program == "segmill":
            assert not app(arguments, standalone_mode=False)
        else:
            monkeypatch.setattr(sys, "argv", arguments)
            runpy.run_path(str(ROOT / arguments[0]), run_name="__main__")
    assert "Box AP: " in capsys.readouterr().out
    assert all(weights.isfinite().all() for weights in torch.load("detector.pt").values())


def test_the_python_pages_examples_run(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(data / "cutouts", "cutouts")
    names = {}
    exec("".join(blocks("python.md", "python")).replace(", 100,", ", 4,"), names)
    assert len(json.loads((tmp_path / "coco" / "instances.json").read_text())["images"]) == 4
    assert names["more"].pasted.any()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
