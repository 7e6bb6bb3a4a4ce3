import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from transformers import ViTConfig, ViTForImageClassification

from segmill.engine.bank.reader import Bank
from segmill.engine.errors import SegmillError
from segmill.engine.scoring.labels import CRITERIA, find_keys, read_table, split_labels
from segmill.engine.scoring.settings import Training
from segmill.engine.scoring.shape import NAMES
from segmill.pipelines import score as job
from segmill.pipelines.compose import compose
from segmill.pipelines.run.progress import Progress
from segmill.pipelines.score import SAVED, score
from tests.command import run_cli
from tests.engine.scoring.damage import damaged_bank
from tests.support import samples_of


@pytest.fixture(scope="module")
def vit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vit")
    sizes = {"hidden_size": 48, "intermediate_size": 64, "image_size": 32}
    torch.manual_seed(0)
    config = ViTConfig(num_hidden_layers=2, num_attention_heads=2, patch_size=8, **sizes)
    ViTForImageClassification(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def damaged(demo_bank, tmp_path_factory):
    folder = tmp_path_factory.mktemp("damaged")
    damaged_bank(Bank(demo_bank), folder / "bank", folder / "labels.csv", range(0, 96, 2))
    return folder


@pytest.fixture
def bank(damaged, tmp_path):
    return shutil.copytree(damaged / "bank", tmp_path / "bank")


def all_scores(folder, names):
    return np.array([Bank(folder).scores(name) for name in names])


def test_workers_give_the_same_scores_and_damage_lowers_them(bank, monkeypatch):
    assert "192 segments" in run_cli("score", bank).stdout
    alone = all_scores(bank, NAMES)
    monkeypatch.setattr(job, "ROWS_A_TASK", 50)
    score(bank, workers=2)
    assert np.array_equal(alone, all_scores(bank, NAMES)) and 0 <= alone.min() < alone.max() <= 1
    assert np.mean(alone.mean(0)[::4] > alone.mean(0)[1::4]) > 0.9


def test_model_free_scores_and_their_preview_need_no_torch(bank):
    code = (
        "import sys; from segmill.pipelines import preview, score; bank = sys.argv[1]; score.score(bank);"
        "preview.preview(bank, bank + '.png', 1); assert 'torch' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code, bank]).returncode == 0


def test_sos_real_pastes_the_top_share_and_names_emptied_categories(coco_bank, tmp_path):
    bank = shutil.copytree(coco_bank, tmp_path / "bank")
    notes = []
    progress = Progress()
    score(bank, workers=1)
    progress.note = notes.append
    compose(bank, tmp_path / "out", 8, size=192, recipe="sos-real", workers=1, progress=progress)
    opened = Bank(bank)
    top = np.argsort(-all_scores(bank, NAMES).mean(0), kind="stable")[:192]
    pasted = {item.segment for sample in samples_of(tmp_path / "out") for item in sample.objects}
    assert pasted and pasted <= {opened.segment(row).key for row in top.tolist()}
    emptied = set(opened.index["category"].tolist()) - set(opened.index["category"][top].tolist())
    first = min(opened.categories[position].name for position in emptied)
    assert any(f"leave no segment of {first}," in note for note in notes)


@pytest.mark.parametrize("layers", [0, 1, 2])
def test_classifiers_learn_and_score_the_same_once_saved(bank, damaged, vit, tmp_path, layers):
    summary = score(bank, labels=damaged / "labels.csv", training=Training(vit, layers), workers=1)
    assert tuple(summary.held_out) == CRITERIA and summary.held_out["is_object"].auc > 0.7
    assert all(result.trained_on + result.good + result.bad == 96 for result in summary.held_out.values())
    saved = load_file(bank / SAVED)
    own = [name for name in saved if name.startswith("tops.integrity.layers.")]
    assert any(not saved[name].equal(saved[name.replace("integrity", "is_object")]) for name in own) == (layers > 0)

    other = shutil.copytree(damaged / "bank", tmp_path / "other")
    assert not score(other, classifiers=bank / SAVED, workers=2).held_out
    np.testing.assert_allclose(all_scores(other, CRITERIA), all_scores(bank, CRITERIA), atol=1e-5)


def test_held_out_labels_share_no_family_with_training_and_teach_nothing(bank, damaged, vit, tmp_path):
    opened = Bank(bank)
    table = read_table(damaged / "labels.csv")
    labels = split_labels(opened, table, find_keys(opened, frozenset(table), range(len(opened))))
    families = opened.index["family"][labels.rows]
    assert not set(families[labels.held_out]) & set(families[~labels.held_out])

    results = []
    for flip in (False, True):
        marks = np.abs(labels.values["is_object"] - (labels.held_out & flip))
        lines = [f"{opened.segment(row).key},{marks[row]}" for row in np.flatnonzero(marks >= 0).tolist()]
        (tmp_path / "one.csv").write_text("\n".join(["key,is_object", *lines]))
        summary = score(bank, labels=tmp_path / "one.csv", training=Training(vit), workers=1)
        results.append((summary.held_out["is_object"].auc, opened.scores("is_object")))
    assert results[0][0] == pytest.approx(1 - results[1][0]) and np.array_equal(results[0][1], results[1][1])
    assert "integrity" not in opened.score_names()


def test_mistakes_are_named_before_anything_is_written(bank, damaged, vit, tmp_path):
    labels = damaged / "labels.csv"
    (tmp_path / "stray.csv").write_text("key,integrity\nnobody,1\n")
    (tmp_path / "few.csv").write_text("".join(labels.read_text().splitlines(keepends=True)[:5]))
    for options, message in [
        ({"labels": tmp_path / "stray.csv"}, "lacks 1 of the labelled segments, such as 'nobody'"),
        ({"labels": tmp_path / "few.csv"}, "None of the training segments has integrity 0"),
        ({"labels": labels, "classifiers": labels}, "Give one"),
        ({"training": Training()}, "go with `labels`"),
        ({"labels": labels, "training": Training(vit, 3)}, "has 2 layers"),
        ({"labels": labels, "training": Training(str(tmp_path))}, "Can't load the model"),
        ({"classifiers": labels}, "is not classifiers"),
        ({"classifiers": f"{vit}/model.safetensors"}, "is not classifiers"),
        ({"classifiers": tmp_path / "none"}, "There is no file"),
    ]:
        with pytest.raises(SegmillError, match=message):
            score(bank, workers=1, **options)
    assert not (bank / "scores").exists()
    with pytest.raises(SegmillError, match="is not a bank"):
        score(tmp_path / "nowhere")
    assert not (tmp_path / "nowhere").exists()
