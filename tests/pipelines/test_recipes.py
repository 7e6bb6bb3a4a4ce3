import shutil

import pytest

from segmill.engine.errors import SegmillError
from segmill.exporters.dataset.manifest import read_manifest
from segmill.pipelines.compose import compose
from segmill.pipelines.recipes.recipe import READY, make_recipe
from segmill.pipelines.score import score
from tests.command import run_cli
from tests.made_data import CATEGORIES, LVIS_COUNT
from tests.outside_checker import check_dataset
from tests.support import samples_of


@pytest.mark.parametrize("name", sorted(path.stem for path in READY.glob("*.toml")))
def test_every_ready_recipe_passes_the_outside_checker(name, demo_bank, coco_bank, data, tmp_path, tmp_path_factory):
    instances = data / "coco" / "instances.json"
    lvis = data / "lvis" / "categories.json"
    banks, settings = {
        "sos-lvis": ([demo_bank], {"selection.categories": lvis, "selection.frequency_weights": {"r": 5}}),
        "sos-coco-mix": ([coco_bank, demo_bank], {}),
        "layout-boxes": ([coco_bank], {"layout.boxes": instances}),
        "layout-random": ([coco_bank], {}),
        "copy-paste": ([coco_bank], {"backgrounds.annotations": instances}),
        "x-paste": ([demo_bank], {"backgrounds.annotations": instances}),
    }.get(name, ([demo_bank], {}))
    if name == "sos-real":
        banks = [shutil.copytree(coco_bank, tmp_path_factory.mktemp("scored") / "bank")]
        score(banks[0], workers=1)
    compose(banks, tmp_path, 24, size=256, recipe=name, settings=settings, workers=1)
    hosted = name.endswith("paste")
    assert check_dataset(tmp_path, overlap=hosted, min_visible=0 if hosted else 0.5)["samples"] == 24

    scenes = [{item.category for item in sample.objects} for sample in samples_of(tmp_path)]
    ids = {category.name: category.id for category in read_manifest(tmp_path).categories}
    assert (max(map(len, scenes)) == 1) == (name in ("sos-sfc", "sos-sgc"))
    if name == "sos-lvis":
        assert len(ids) == LVIS_COUNT and ids["mug"] == 708 and "star" not in set().union(*scenes)
    if name in ("sos-coco-mix", "x-paste"):
        assert len(ids) == len(CATEGORIES) and ids["bottle"] == 44


def test_flags_override_a_file_whose_paths_are_its_own(tmp_path):
    path = tmp_path / "mine.toml"
    text = 'size = "640x480"\nseed = 3\n[[banks]]\npath = "a"\n[[banks]]\npath = "b"\n[layout]\nobjects = [2, 4]\n'
    path.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    recipe = make_recipe(path, ["given"], {"seed": 9, "layout.flip": 0, "count": None})
    assert (recipe.size, recipe.seed, recipe.layout.objects, recipe.layout.flip) == ((640, 480), 9, (2, 4), 0)
    assert [bank.path for bank in recipe.banks] == ["given", str(tmp_path / "b")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sede = 1", "no setting sede. Did you mean seed?"),
        ("flip = 1", "Did you mean layout.flip?"),
        ("[[banks]]\nwieght = 2", "banks.wieght. Did you mean banks.weight?"),
        ("[layout]\nflip = 2", "layout.flip: expected `float` <= 1"),
        ("[layout]\nflip = nan", "layout.flip"),
        ("layout = 3", "layout must be a table"),
        ("[layout]\nsize_shares = [0.5, 0.5, 0.5]", "`size_shares` must add up to 1"),
        ("[layout]\nkind = 'boxes'", "`boxes`, a COCO file"),
        (
            "[selection]\ncategories = ['mugg']",
            "selection.categories: there is no category 'mugg'. Did you mean 'mug'?",
        ),
        ("[selection.weights]\nyak = 2", "selection.weights: there is no category 'yak'"),
        ("[selection]\nexclude = ['mug']\nweights = {mug = 2}", "'mug' is left out"),
        ("[selection]\nuse_once = true\nsingle_category = 1", "can't go with `single_category`"),
        ("[selection]\nfrequency_weights = {r = 2}", "no category has a frequency"),
        ("[backgrounds]\nobject_free = true", "`object_free` describes a `folder`"),
        ("[backgrounds]\nfolder = '.'\n[relight]\nmethod = 'ic-light'", "makes its own background"),
        ("requires = ['layout.boxes']", "needs layout.boxes"),
        ("[[banks]]\n[[banks]]", "needs 2 bank"),
        ("seed = ", "not valid TOML"),
    ],
)
def test_a_bad_recipe_fails_before_any_work_and_names_the_setting(demo_bank, tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(SegmillError) as error:
        compose(demo_bank, tmp_path / "out", 3, recipe=tmp_path / "bad.toml")
    assert message in str(error.value) and not (tmp_path / "out").exists()


def test_a_recipe_can_bring_its_own_banks(demo_bank, tmp_path):
    (tmp_path / "own.toml").write_text(f"count = 2\nsize = 64\n[[banks]]\npath = '{demo_bank}'\n")
    assert run_cli("compose", tmp_path / "out", "--recipe", tmp_path / "own.toml").returncode == 0
    assert len(samples_of(tmp_path / "out")) == 2
