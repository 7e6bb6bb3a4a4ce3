"""From names to a bank to shards, on tiny random models through the real loading code."""

import json
import shutil
import socket
from collections import Counter

import fsspec
import numpy as np
import pytest
import torch
from msgspec import structs
from typer.testing import CliRunner

from segmill.engine.bank.reader import Bank
from segmill.engine.errors import SegmillError
from segmill.engine.generation.drawing import ImageGenerator
from segmill.engine.generation.likeness import Likeness
from segmill.engine.models.dis.model import Dis
from segmill.engine.models.flux.model import Flux
from segmill.engine.models.sam.model import Sam
from segmill.engine.sources.cutting.boxes import Guess
from segmill.pipelines import cli
from segmill.pipelines.compose import compose
from segmill.pipelines.engines import build_engines, check_engines
from segmill.pipelines.generate import generate
from segmill.pipelines.generate.ledger import Ledger
from segmill.pipelines.generate.prompts import write_prompts
from segmill.pipelines.generate.recipe import generate_settings
from segmill.pipelines.importing import import_bank
from tests.engine.models.stand_in import stand_in_target
from tests.mock_llm import mock_llm
from tests.support import block, samples_of, save_image, slow
from tests.tiny_models import save_random_flux, save_random_isnet, save_tiny_clip, save_tiny_sam, save_tiny_siglip

RECIPE = """
descriptions = 2
views = 2
clip = "clip"
sam = "sam"
check = {model = "siglip"}
flux = {model = "flux", size = 64, steps = 2, tokens = 160}
dis = {checkpoint = "isnet.pth", size = 64}
# A random network's mattes are noise.
rejection = {min_area = 0, max_area = 1, max_contact = 1, min_main = 0}
"""


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    save_random_flux(folder / "flux"), save_random_isnet(folder / "isnet.pth"), save_tiny_clip(folder / "clip")
    save_tiny_sam(folder / "sam"), save_tiny_siglip(folder / "siglip")
    (folder / "recipe.toml").write_text(RECIPE)
    return folder / "recipe.toml"


def run(recipe, bank, names="dog\nmug\ncafé chair", **settings):
    (listed := bank.with_name("names.txt")).write_text(names)
    return generate(listed, bank, recipe=recipe, settings=settings, device="cpu")


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def segments(folder):
    bank = Bank(folder)
    return [(bank.categories[bank.index["category"][row]], bank.segment(row)) for row in range(len(bank))]


@pytest.fixture(scope="module")
def whole(recipe, tmp_path_factory):
    bank = tmp_path_factory.mktemp("whole") / "bank"
    assert run(recipe, bank).added == 12
    return bank


def test_names_to_shards(recipe, whole, tmp_path):
    bank = Bank(whole)
    assert bank.header.complete and bank.header.counts == [4, 4, 4]
    assert sorted(Counter(bank.index["family"]).values()) == [2] * 6
    assert np.isfinite(bank.scores("clip")).all() and bank.scores("clip").std() > 0
    for category, segment in segments(whole):
        assert category.name in segment.provenance["prompt"] and segment.provenance["model"] == "flux"
    assert len({segment.provenance["prompt"] for _, segment in segments(whole)}) == 12
    assert any("in even studio light" in segment.provenance["prompt"] for _, segment in segments(whole))  # as released
    assert not any(str(recipe.parent).encode() in data for data in contents(whole).values())
    compose(whole, tmp_path / "out", 4, size=128, objects="3", workers=1, device="cpu")
    pasted = [item.category for sample in samples_of(tmp_path / "out") for item in sample.objects]
    assert len(pasted) == 12 and set(pasted) <= {"dog", "mug", "café chair"}


@pytest.mark.parametrize(
    ("where", "calls", "kept"), [((ImageGenerator, "pictures"), 2, 8), slow((Ledger, "add"), 6, 0)]
)
def test_an_interrupted_job_opens_and_resumes_to_the_same_bytes(recipe, whole, tmp_path, where, calls, kept):
    real = getattr(*where)
    count = iter(range(100))

    def failing(*arguments):
        if next(count) == calls:
            raise KeyboardInterrupt
        return real(*arguments)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(*where, failing)
        patch.setattr("segmill.pipelines.generate.LOTS", 1)
        run(recipe, tmp_path / "bank")
    assert len(segments(tmp_path / "bank")) == kept and not Bank(tmp_path / "bank").header.complete
    assert run(recipe, tmp_path / "bank").added == 12 - kept
    assert contents(tmp_path / "bank") == contents(whole)


def test_adding_draws_only_what_is_new_and_changes_nothing(recipe, whole, tmp_path):
    bank = shutil.copytree(whole, tmp_path / "bank")
    assert run(recipe, bank).added == 0 and contents(bank) == contents(whole)
    assert run(recipe, bank, "lamp\nMug", views=3, clip="").added == 6 + 2
    assert segments(bank)[:12] == segments(whole)
    assert [(category.id, category.name) for category in Bank(bank).categories][3:] == [(4, "lamp")]
    np.testing.assert_array_equal(Bank(bank).scores("clip"), [*Bank(whole).scores("clip"), *[np.nan] * 8])


@pytest.mark.slow
def test_adding_to_an_imported_bank_keeps_ids_and_its_list_of_skipped(recipe, tmp_path):
    save_image(tmp_path / "cuts/dog/a.png", block(20, 20)), save_image(tmp_path / "cuts/dog/b.png", block(2, 2))
    (tmp_path / "ids.json").write_text('{"dog": 18}')
    import_bank(tmp_path / "cuts", bank := tmp_path / "bank", category_map=tmp_path / "ids.json", workers=1)
    for clash in ('{"dog": 3}', '{"cat": 18}'):
        with pytest.raises(SegmillError, match="the bank has 'dog' with the id 18"):
            run(recipe, bank, clash)
    summary = run(recipe, bank, '{"cat": 17, "dog": 18}', **{"rejection.max_area": 0})
    assert (summary.segments, summary.rejected, summary.empty) == (1, {"fills the frame": 8}, ["cat"])
    assert [category.id for category in Bank(bank).categories] == [18, 17]
    assert run(recipe, bank, "cat\ndog").rejected == {}
    with pytest.raises(SegmillError, match="holds generated segments"):
        import_bank(tmp_path / "cuts", bank, category_map=tmp_path / "ids.json", workers=1)
    reasons = [line.split("\t")[1] for line in (bank / "skipped.tsv").read_text().splitlines()]
    assert reasons == ["a speck, under 100 pixels", *["fills the frame"] * 8]


@pytest.mark.slow
def test_the_command_with_a_language_model(recipe, tmp_path):
    (tmp_path / "names.txt").write_text("mug")
    entry = {"description": "A tall red mug", "short_phrase": "red mug", "features": ["glossy"]}
    with mock_llm(lambda _: json.dumps([entry])) as llm:
        flags = f"--recipe {recipe} --server {llm.settings().url} --llm {llm.settings().model} --descriptions 1"
        for new in (4, 0):
            command = f"generate {tmp_path}/names.txt {tmp_path}/bank {flags} --seeds 2 --device cpu"
            assert f"4 segments, {new} of them new" in CliRunner().invoke(cli.app, command).output
        assert len(llm.requests) == 1
    made = [segment for _, segment in segments(tmp_path / "bank")]
    assert {(each.description, each.phrase, each.features) for each in made} == {
        ("A tall red mug", "red mug", ("glossy",))
    }
    assert [len({each.provenance[name] for each in made}) for name in ("prompt", "seed")] == [2, 4]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"dis.checkpoint": "/no/such.pth"}, "isnet-general-use.pth"),
        ({"flux.model": "/no/such/flux"}, "Can't load the scheduler"),
        ({"flux.size": 100}, "flux.size.*multiple of 16"),
        ({"view": 2}, "no setting view"),
        ({"prompt": "a {name}"}, "must hold {description}"),
        ({"prompt_file": "/no/such.csv"}, "no file"),
    ],
)
def test_mistakes_are_found_before_anything_is_written(recipe, tmp_path, settings, message):
    with pytest.raises(SegmillError, match=message):
        run(recipe, tmp_path / "bank", **settings)
    assert not (tmp_path / "bank").exists()


def test_an_unreachable_server_is_found_before_the_models_load(recipe, tmp_path):
    with socket.socket() as ours, pytest.raises(SegmillError, match="Can't reach"):
        ours.bind(("127.0.0.1", 0))  # and never listens
        llm = {"url": f"http://127.0.0.1:{ours.getsockname()[1]}/v1", "model": "any"}
        run(recipe, tmp_path / "bank", llm=llm, **{"flux.model": "/no/such/flux"})


def test_import_cuts_out_only_the_photos_without_transparency(recipe, tmp_path, monkeypatch):
    real = Dis.matte
    # The random network runs, but what is not white is the object.
    monkeypatch.setattr(Dis, "matte", lambda dis, rgb: np.where(rgb.min(2) < 255, 255, real(dis, rgb) * 0))
    photo = np.full((60, 80, 3), 255)
    save_image(tmp_path / "shop/mug/blank.png", photo), save_image(tmp_path / "shop/mug/cut.png", block(20, 20))
    photo[10:, 20:50] = 200, 30, 30
    save_image(tmp_path / "shop/mug/photo.png", photo)
    dis = generate_settings(recipe).dis
    assert import_bank(tmp_path / "shop", tmp_path / "bank", dis=dis, device="cpu", workers=2).skipped == {"empty": 1}
    found = [
        (each.key, each.width, each.height, each.provenance.get("matte")) for _, each in segments(tmp_path / "bank")
    ]
    assert found == [("mug/cut.png", 20, 20, None), ("mug/photo.png", 30, 50, "isnet.pth")]
    with pytest.raises(SegmillError, match="other segments"):
        import_bank(tmp_path / "shop", tmp_path / "bank")


@pytest.mark.slow
def test_every_network_builds_in_tensorrt_and_matches_in_onnx_runtime(recipe, whole, tmp_path, monkeypatch):
    monkeypatch.setenv("SEGMILL_CACHE", str(tmp_path / "cache"))
    settings = generate_settings(recipe)
    with stand_in_target() as target:
        build_engines(settings)
        errors = {record.key.name: record.error for record in check_engines(settings)}
        flux = {"flux-t5", "flux-clip", "flux-decoder", "flux-transformer"}
        assert set(errors) == {"is-net", "siglip-vision", "siglip-text", "clip", *flux}
        assert max(errors.values()) < 1e-3

        run(recipe, tmp_path / "bank", runtime="tensorrt")
        assert target.trt.built == 8
        np.testing.assert_allclose(Bank(tmp_path / "bank").scores("clip"), Bank(whole).scores("clip"), atol=0.01)

        # ONNX Runtime has no bf16 on the CPU, so the type between layers is fp32 here.
        monkeypatch.setattr("segmill.engine.models.runtime.backend.Backend.dtype", lambda *_: torch.float32)
        transformer = build_engines(structs.replace(settings, precision="fp8"))[-1]
        assert transformer.key.precision == "fp8" and 0.001 < transformer.error < 0.2 and target.trt.built == 9


@pytest.mark.slow
def test_rejected_pictures_are_drawn_again_only_under_other_limits(recipe, tmp_path):
    strict = {"rejection.min_area": 0.999, "clip": ""}
    runs = [run(recipe, tmp_path / "bank", "Pets:\n- dog\n---", **own) for own in (strict, strict, {"clip": ""})]
    assert [(summary.added, sum(summary.rejected.values())) for summary in runs] == [(0, 4), (0, 0), (4, 0)]


def test_descriptions_are_written_alone_and_drawn_once_the_server_is_gone(recipe, tmp_path):
    (names := tmp_path / "names.txt").write_text("mug")
    file = tmp_path / "prompts.jsonl"
    entries = [{"description": f"A {look} mug", "short_phrase": f"{look} mug"} for look in ("red", "tall")]
    with mock_llm(lambda _: json.dumps(entries)) as llm:
        asked = {"llm.url": llm.url, "llm.model": llm.settings().model, "flux.model": "/no/such/flux"}
        assert write_prompts(names, file, settings=asked | {"descriptions": 1}).descriptions == 1
        command = f"prompts {names} {file} --server {llm.url} --llm {llm.settings().model} --descriptions 2"
        assert "has 2 descriptions" in CliRunner().invoke(cli.app, command).output and len(llm.requests) == 1
        file.write_text(file.read_text().replace("tall", "squat"))
        for path, message in ((file, "would lose"), (names, "there already")):
            with pytest.raises(SegmillError, match=message):
                write_prompts(names, path, settings=asked | {"descriptions": 2})
    run(recipe, tmp_path / "bank", "mug", prompt_file=file, views=1)
    assert [segment.phrase for _, segment in segments(tmp_path / "bank")] == ["red mug", "squat mug"]
    assert llm.settings().model in Bank(tmp_path / "bank").header.models


def test_a_picture_that_is_not_of_its_category_is_counted_and_left_out(recipe, tmp_path, monkeypatch):
    monkeypatch.setattr(Likeness, "table", lambda _, cutouts, of: np.diag([-3 if c.name == "dog" else -12 for c in of]))
    few = {"descriptions": 1, "views": 1, "clip": ""}
    summary = run(recipe, tmp_path / "bank", "dog\nmug", **few)
    assert (summary.added, summary.rejected, summary.empty) == (1, {"not recognised as its category": 1}, ["mug"])
    assert run(recipe, tmp_path / "bank", "dog\nmug", **few, **{"check.enabled": False}).added == 1


def test_without_is_net_the_object_is_cut_out_by_sam(recipe, tmp_path, monkeypatch):
    picture = torch.full((1, 3, 128, 128), 255, dtype=torch.uint8)
    picture[:, 1:, 30:100, 40:90] = 20
    monkeypatch.setattr(Flux, "draw", lambda _, prompts, seeds: picture)

    def box_itself(_, rgb, boxes):
        x, y, width, height = map(round, boxes[0])
        logits = np.full(rgb.shape[:2], -1, np.float32)
        logits[y : y + height, x : x + width] = 1
        return [Guess(logits, 1.0)]

    monkeypatch.setattr(Sam, "guess", box_itself)
    run(recipe, tmp_path / "bank", "dog", descriptions=1, views=1, clip="", **{"dis.checkpoint": ""})
    ((_, segment),) = segments(tmp_path / "bank")
    assert abs(segment.width - 50) <= 3 and abs(segment.height - 70) <= 3 and segment.provenance["matte"] == "sam"


def test_dev_is_not_asked_for_a_white_background(recipe, whole, tmp_path):
    dev = save_random_flux(tmp_path / "dev", guided=True).model
    run(recipe, tmp_path / "bank", "dog", descriptions=1, views=1, clip="", **{"flux.model": dev})
    assert "white" not in segments(tmp_path / "bank")[0][1].provenance["prompt"]
    assert "white background" in segments(whole)[0][1].provenance["prompt"]


def test_each_commit_reaches_the_store(recipe, tmp_path, monkeypatch):
    monkeypatch.setattr("segmill.pipelines.generate.LOTS", 1)
    monkeypatch.setattr("segmill.pipelines.generate.COMMIT_SECONDS", -1)
    real = ImageGenerator.pictures
    stored = []

    def pictures(*arguments):
        there = fsspec.filesystem("memory").exists("drawn/bank.json")
        stored.append(len(Bank("memory://drawn")) if there else 0)
        return real(*arguments)

    monkeypatch.setattr(ImageGenerator, "pictures", pictures)
    (tmp_path / "names.txt").write_text("dog\nmug")
    generate(tmp_path / "names.txt", "memory://drawn", recipe=recipe, settings={"views": 1}, device="cpu")
    assert stored == [0, 2]
