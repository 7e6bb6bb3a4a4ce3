"""SynRES's models, tiny and random, through the real loading code."""

import json
from unittest import mock

import msgspec
import numpy as np
import pytest
import torch
from diffusers import AutoencoderDC, DPMSolverMultistepScheduler, SanaPipeline, SanaTransformer2DModel
from transformers import (
    CLIPSegForImageSegmentation,
    CLIPTokenizer,
    Gemma2Model,
    GemmaTokenizer,
    Owlv2ForObjectDetection,
    Owlv2ImageProcessor,
)

from segmill.engine.errors import SegmillError
from segmill.engine.generation.settings import GenerateSettings
from segmill.engine.models.blip.model import Blip
from segmill.engine.models.clip.table import ClipTable
from segmill.engine.models.clipseg.model import ClipSeg
from segmill.engine.models.licences import licence_of
from segmill.engine.models.owl.model import Owl
from segmill.engine.models.preprocessing import load_preprocessor
from segmill.engine.models.runtime.backend import choose_backend
from segmill.engine.models.sana.model import Sana
from segmill.engine.synres.models import Models, sources
from segmill.engine.synres.results import Given
from segmill.engine.synres.text.captions import distinctive
from segmill.pipelines.engines import build_engines
from segmill.pipelines.synres import synres
from segmill.pipelines.synres.recipe import synres_settings
from segmill.pipelines.verify import verify
from tests import tiny_models
from tests.engine.models.stand_in import stand_in_target
from tests.support import samples_of, save_image

CPU = choose_backend("cpu")
PICTURES = np.random.default_rng(0).integers(0, 256, (3, 5, 5, 3), np.uint8).repeat(8, 1).repeat(8, 2)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    new = tmp_path_factory.mktemp
    return {
        "sana": msgspec.to_builtins(tiny_models.save_tiny_sana(new("sana"))),
        "captioner": tiny_models.save_tiny_blip(new("blip")),
        "clip": tiny_models.save_tiny_clip(new("clip")),
        "segmenter": tiny_models.save_tiny_clipseg(new("clipseg")),
        "sam": tiny_models.save_tiny_sam(new("sam")),
        **{"min_area": 0, "captions": 24},
        **{"size": 96, "images": 3, "batch": 2, "mosaics": 2},
    }


@pytest.fixture(scope="module")
def owl(tmp_path_factory):
    return tiny_models.save_tiny_owl(tmp_path_factory.mktemp("owl"))


@pytest.fixture
def coco(tmp_path):
    """Plain annotations of three photos. The last has two objects."""
    photos = [{"id": n, "file_name": f"{n}.png", "width": 40, "height": 40} for n in range(3)]
    for photo, pixels in zip(photos, PICTURES, strict=True):
        save_image(tmp_path / photo["file_name"], pixels)
    squares = [[[x, 5, x + 15, 5, x + 15, 30, x, 30]] for x in (2, 2, 2, 20)]
    objects = [{"id": n, "image_id": min(n, 2), "category_id": 1, "segmentation": s} for n, s in enumerate(squares)]
    content = {"images": photos, "annotations": objects, "categories": [{"id": 1, "name": "dog"}]}
    (tmp_path / "coco.json").write_text(json.dumps(content))
    return tmp_path / "coco.json"


def test_sana_draws_what_diffusers_does(tiny):
    settings = synres_settings(None, tiny).sana
    prompts = ["A red Mug", "two cats", "A red Mug"]
    seeds = [1, 2, 3]
    source = settings.model
    pipeline = SanaPipeline(
        GemmaTokenizer.from_pretrained(source, subfolder="tokenizer"),
        Gemma2Model.from_pretrained(source, subfolder="text_encoder", dtype=torch.float32),
        AutoencoderDC.from_pretrained(source, subfolder="vae"),
        SanaTransformer2DModel.from_pretrained(source, subfolder="transformer"),
        DPMSolverMultistepScheduler.from_pretrained(source, subfolder="scheduler"),
    )
    options = {"height": 32, "width": 32, "use_resolution_binning": False, "max_sequence_length": settings.tokens}
    generators = [torch.Generator().manual_seed(seed) for seed in seeds]
    expected = 255 * pipeline(prompts, num_inference_steps=3, generator=generators, output_type="pt", **options).images
    sana = Sana(settings, 2, CPU)
    assert (sana.draw(prompts, seeds) - expected).abs().max() < 0.6
    assert (sana.draw(["two cats"], [1]) - expected[0]).abs().max() > 5


def test_clipseg_gives_the_masks_of_its_own_forward_pass(tiny):
    source = tiny["segmenter"]
    texts = ["a red mug", "cats"]
    soft = ClipSeg(source, 2, CPU).segment(list(PICTURES), texts)
    model = CLIPSegForImageSegmentation.from_pretrained(source)
    pixels = load_preprocessor(source, CPU.device)(PICTURES)
    for j, text in enumerate(texts):
        tokens = CLIPTokenizer.from_pretrained(source)([text] * 3, return_tensors="pt")
        assert (soft[:, j] - 255 * model(pixel_values=pixels, **tokens).logits.sigmoid()).abs().max() < 0.6
    assert not torch.equal(soft[:, 0], soft[:, 1])


def test_owl_gives_the_boxes_of_transformers_own_way(owl):
    texts = ["a red mug", "two cats that sit side by side on a wall"]
    picture = PICTURES[0].repeat(2, 0).repeat(2, 1)[:32, :48]
    (found,) = Owl(owl, 2, CPU).detect([picture], texts)
    processor = Owlv2ImageProcessor.from_pretrained(owl)
    tokens = CLIPTokenizer.from_pretrained(owl)(texts, padding="max_length", max_length=16, truncation=True)
    inputs = {name: torch.tensor(values) for name, values in tokens.items()} | processor(
        picture, return_tensors="pt"
    ).data
    with torch.no_grad():
        expected = Owlv2ForObjectDetection.from_pretrained(owl)(**inputs)
    corners = processor.post_process_object_detection(expected, 0, [(32, 48)])[0]["boxes"].numpy()
    np.testing.assert_allclose(found.boxes, np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]]), atol=1e-3)
    np.testing.assert_allclose(found.scores, expected.logits[0].sigmoid().T, atol=1e-5)
    assert not np.allclose(*found.scores, atol=1e-3)


def test_no_default_model_is_for_research_only():
    licences = [licence_of(source.name) for source in sources(synres_settings(), Given()).values()]
    licences += [licence_of(source.name) for source in GenerateSettings().sources()]
    assert all(licence.startswith(("Apache-2.0", "MIT", "BSD")) for licence in licences)
    assert synres_settings(None, {"sana.steps": 10}).generator == "sana"


def test_blip_goes_on_from_the_words_that_it_was_trained_with(tiny):
    blip = Blip(tiny["captioner"], 2, CPU)
    with mock.patch.object(blip._decoder, "generate", return_value=torch.tensor([[2, 5, 1, 1, 6, 7, 3]])) as generate:
        assert blip.caption(PICTURES[:1], 1, 0) == ["red dog"]
    assert generate.call_args.kwargs["input_ids"].tolist() == [[2, 5, 1, 1]]  # this vocabulary has only "a"


@pytest.mark.parametrize(
    ("settings", "reason"), [({"min_area": 400}, "too small to caption"), ({}, "no caption names its category")]
)
def test_a_neighbours_caption_is_no_label(tiny, coco, tmp_path, monkeypatch, settings, reason):
    monkeypatch.setattr(Blip, "caption", lambda *_: ["a woman with a dog", "a red cup"])
    for role in ("generator", "segmenter", "sam"):
        monkeypatch.setattr(Models, role, None)
    with pytest.raises(SegmillError, match=reason):
        synres(coco, tmp_path / "out", settings=tiny | settings, device="cpu")


def test_captions_are_ranked_against_the_other_objects(tiny):
    clip = ClipTable(tiny["clip"], 2, CPU)
    texts = ["a red mug", "cats"]
    pairs = [clip.similarity(torch.from_numpy(PICTURES).permute(0, 3, 1, 2), [text] * 3) for text in texts]
    np.testing.assert_allclose(clip.table(PICTURES, texts, CPU.device), torch.stack(pairs, 1), atol=1e-5)
    cosines = np.array([[0.3, 0.25, 0.3], [0.28, 0.1, 0.1], [0.1, 0.1, 0.31]])
    assert distinctive(["vague", "sharp", "wrong"], cosines) == ["sharp", "vague"]
    assert distinctive(["a", "b", "c"], cosines[:1]) == ["a", "c", "b"]


@pytest.mark.slow
def test_the_whole_job_resumes_at_the_step_where_it_stopped(tiny, coco, tmp_path, monkeypatch):
    whole = synres(coco, tmp_path / "whole", keep=tmp_path / "kept", settings=tiny, device="cpu")
    assert whole.tally["targets"] >= 2 and whole.tally["targets"] + sum(whole.skipped.values()) == 4
    assert verify(tmp_path / "whole").faults == []
    assert str(tmp_path.parent) not in (tmp_path / "whole/manifest.json").read_text()

    def stop(*_):
        raise SegmillError("stopped")

    drawn = []
    draw = Sana.draw
    monkeypatch.setattr(Sana, "draw", lambda self, *given: drawn.append(given) or draw(self, *given))
    with monkeypatch.context() as patch, pytest.raises(SegmillError, match="stopped"):
        patch.setattr(ClipSeg, "segment", stop)
        synres(coco, tmp_path / "resumed", settings=tiny, device="cpu")
    synres(coco, tmp_path / "resumed", settings=tiny, device="cpu")
    assert len(drawn) == len(list(tmp_path.glob("kept/*/image-0.jpg")))
    assert not list(tmp_path.glob("resumed/.steps*"))

    for role in ("captioner", "clip", "generator"):
        monkeypatch.setattr(Models, role, property(stop))
    synres(
        coco, tmp_path / "given", expressions=tmp_path / "kept", drawn=tmp_path / "kept", settings=tiny, device="cpu"
    )
    first, resumed, given = ((tmp_path / n / "shard-000000.tar").read_bytes() for n in ("whole", "resumed", "given"))
    assert resumed == first
    assert given == first.replace(b'"source":"model"', b'"source":"given"') != first
    with pytest.raises(SegmillError, match="already holds"):
        synres(coco, tmp_path / "other", keep=tmp_path / "kept", settings=tiny | {"seed": 1}, device="cpu")


def test_the_defaults_are_flux_owl_and_sam(tiny, owl, coco, tmp_path):
    flux = msgspec.to_builtins(tiny_models.save_random_flux(tmp_path / "flux"))
    settings = tiny | {"sana": None, "flux": flux, "segmenter": owl, "mosaic": False, "tau": 0.1}
    synres(coco, tmp_path / "out", settings=settings, device="cpu")
    assert {item.origin for sample in samples_of(tmp_path / "out") for item in sample.objects} == {"pseudo"}


@pytest.mark.slow
def test_the_networks_export_match_and_build(tiny):
    with stand_in_target():
        records = build_engines(synres_settings(None, tiny | {"precision": "fp32"}))
    sana = "text", "decoder", "transformer"
    clipseg = "vision", "text", "decoder"
    assert [record.key.name for record in records] == ["blip", "clip"] + [f"sana-{n}" for n in sana] + [
        f"clipseg-{n}" for n in clipseg
    ]
    assert max(record.error for record in records) < 1e-4


@pytest.mark.slow
def test_owl_exports_matches_and_builds(owl):
    with stand_in_target():
        Owl(owl, 2, choose_backend("cpu", "tensorrt", "fp32"))
