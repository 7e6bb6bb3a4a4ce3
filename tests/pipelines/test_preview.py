import io
import json
import os
import shutil
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from segmill.engine.bank.prepare import Cutout, prepare
from segmill.engine.bank.reader import Bank
from segmill.engine.bank.writer import writing
from segmill.engine.categories import Category
from segmill.engine.errors import SegmillError
from segmill.exporters.dataset.manifest import shard_name
from segmill.pipelines.compose import compose
from segmill.pipelines.importing import import_bank
from segmill.pipelines.preview import preview
from tests.command import run_cli
from tests.support import block, mask_of, samples_of, save_image

NAMES = ["<script>document.title='run'</script>", "</script>", "../x", '"><img src=x onerror=alert(1)>', "猫 &amp;"]


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a dataset's page, which must ask for nothing else and log no error."""
    page, file, problems = browser.new_page(reduced_motion="reduce"), tmp_path / "page.html", []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("request", lambda request: request.url == file.as_uri() or problems.append(request.url))

    def visit(dataset, *arguments, **options):
        preview(dataset, file, *arguments, **options)
        page.goto(file.as_uri())
        return page

    yield visit
    page.close()
    assert not problems


def bars(page, title):
    rows = page.locator(".chart", has=page.get_by_role("heading", name=title)).locator("tr")
    cells = rows.evaluate_all("rows => rows.map(row => [row.cells[0].textContent, row.cells[2].textContent])")
    return Counter({name: int(count.replace(",", "")) for name, count in cells})


def test_masks_boxes_and_names_toggle(dataset, visit):
    page = visit(dataset, 2)
    objects = sum(len(sample.objects) for sample in samples_of(dataset)[:2])
    for switch, marks in (("Masks", ".object path"), ("Boxes", ".object rect"), ("Names", ".name")):
        for on in (False, True):
            page.get_by_label(switch, exact=True).set_checked(on)
            assert page.locator(f"{marks}:visible").count() == objects * on


def test_pointing_at_or_focusing_an_expression_lights_its_targets(dataset, visit):
    page = visit(dataset, 2)
    sample = samples_of(dataset)[1]
    scene = page.locator(".scene").nth(1)
    rows = scene.locator("li")

    def lit():
        return sorted(page.locator(".object.lit").evaluate_all("all => all.map(one => +one.dataset.id)"))

    def brightness():
        shot = Image.open(io.BytesIO(scene.locator("svg").screenshot())).convert("L")
        return np.asarray(shot.resize((sample.width, sample.height)), float)

    for number, said in enumerate(sample.expressions):
        rows.nth(number).hover()
        assert lit() == sorted(said.targets)
    page.mouse.move(0, 0)
    assert lit() == []

    for switch in ("Masks", "Names"):
        page.get_by_label(switch, exact=True).uncheck()
    largest = max(sample.objects, key=lambda item: item.area * any(s.targets == [item.id] for s in sample.expressions))
    number = [said.targets for said in sample.expressions].index([largest.id])
    plain = brightness()
    rows.nth(number).focus()
    kept = brightness() / np.maximum(plain, 1)
    mask = mask_of(largest)
    assert np.median(kept[mask]) > 0.95 and np.median(kept[~mask]) < 0.5
    page.keyboard.press("Shift+Tab" if number else "Tab")
    assert lit() == sorted(sample.expressions[number - 1 if number else 1].targets)


def test_outlines_are_the_masks_holes_included(dataset, visit):
    page = visit(dataset, 1)
    sample, *_ = samples_of(dataset)
    inside = """(path, [w, h]) => { const pen = new OffscreenCanvas(w, h).getContext("2d");
        pen.fill(new Path2D(path.getAttribute("d")), "evenodd");
        return pen.getImageData(0, 0, w, h).data.filter((_, i) => i % 4 == 3).map(a => a >> 7).join(""); }"""
    both = either = 0
    for item in sample.objects:
        text = page.locator(f'.object[data-id="{item.id}"] path').evaluate(inside, [sample.width, sample.height])
        drawn = np.frombuffer(text.encode(), np.uint8) == ord("1")
        mask = mask_of(item).ravel()
        both = both + (drawn & mask).sum()
        either = either + (drawn | mask).sum()
    assert both / either > 0.95


def test_charts_count_what_they_say(dataset, visit):
    page = visit(dataset, 1, charted=12)
    samples = samples_of(dataset)[:12]
    objects = [item for sample in samples for item in sample.objects]
    assert "Counted in the first 12 of the dataset's 25 images." in page.inner_text("main")
    assert bars(page, "Categories") == Counter(item.category for item in objects)
    assert bars(page, "Expression types") == Counter(said.type for sample in samples for said in sample.expressions)
    assert bars(page, "Sizes").total() == bars(page, "Visibility").total() == len(objects)
    assert bars(page, "Sizes")["1–3%"] == sum(0.01 <= item.area / (320 * 256) < 0.03 for item in objects)
    assert bars(page, "Visibility")["whole"] == sum(item.visible_fraction == 1 for item in objects)


def test_names_stay_text(tmp_path, visit):
    save_image(tmp_path / "images" / "a.png", np.random.default_rng(0).integers(0, 255, (80, 400, 3)))
    squares = [[x, 10, x + 60, 10, x + 60, 70, x, 70] for x in range(10, 400, 80)]
    content = {
        "images": [{"id": 1, "file_name": "a.png", "width": 400, "height": 80}],
        "categories": [{"id": n, "name": name} for n, name in enumerate(NAMES)],
        "annotations": [{"id": n, "image_id": 1, "category_id": n, "segmentation": [s]} for n, s in enumerate(squares)],
    }
    (tmp_path / "names.json").write_text(json.dumps(content))
    import_bank(tmp_path / "names.json", tmp_path / "bank", images=tmp_path / "images", workers=1)
    compose(tmp_path / "bank", out := tmp_path / "<b>out", 4, size=96, workers=1, device="cpu")
    page = visit(out)
    samples = samples_of(out)
    assert set(bars(page, "Categories")) == set(page.locator(".name").all_text_contents()) == set(NAMES)
    assert page.locator("li span").all_text_contents() == [said.text for s in samples for said in s.expressions]
    assert (page.title(), page.locator("script").count(), page.locator("img, b").count()) == ("<b>out · segmill", 1, 0)
    assert preview(out, tmp_path / "sheet.png").shown == 4


def test_a_million_images_are_not_read(dataset, tmp_path):
    folder = shutil.copytree(dataset, tmp_path / "huge")
    manifest = json.loads((folder / "manifest.json").read_text())
    for number in range(3, 1003):
        (folder / shard_name(number)).write_bytes(b"x")
        manifest["shards"].append({"name": shard_name(number), "count": 1000, "bytes": 1, "checksum": ""})
    (folder / "manifest.json").write_text(json.dumps(manifest | {"count": 1_000_025}))
    huge, small = (preview(source, tmp_path / f"{source.name}.html", 4, charted=20) for source in (folder, dataset))
    assert huge.count == 1_000_025 and huge.bytes < small.bytes + 200


@pytest.mark.parametrize("name", ["look.png", "look.HTML"])
def test_only_a_preview_is_replaced(dataset, tmp_path, name):
    file = tmp_path / "new" / name
    assert preview(dataset, file, 1).bytes < preview(dataset, file, 2).bytes == file.stat().st_size
    save_image(file, np.zeros((4, 4, 3)), format="PNG")
    users = file.read_bytes()
    with pytest.raises(SegmillError, match="not a segmill preview"):
        preview(dataset, file)
    assert file.read_bytes() == users


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda out: (out / "manifest.json").rename(out / "unfinished.json"), "unfinished"),
        (lambda out: (out / "manifest.json").write_text('{"segmill_dataset": 99}'), "newer format"),
        (lambda out: os.truncate(out / "manifest.json", 100), "damaged"),
        (lambda out: (out / shard_name(2)).unlink(), "damaged"),
        (lambda out: (s := out / shard_name(0)).write_bytes(s.read_bytes().replace(b"pasted", b"posted")), "damaged"),
    ],
)
def test_a_bad_dataset_is_named(dataset, tmp_path, harm, message):
    harm(folder := shutil.copytree(dataset, tmp_path / "copy"))
    with pytest.raises(SegmillError, match=message):
        preview(folder, tmp_path / "look.png", 1)
    assert not (tmp_path / "look.png").exists()


def test_the_command(dataset, tmp_path):
    done = run_cli("preview", dataset, tmp_path / "sheet.png", "--count", 4)
    assert "shows 4 of 25 images" in done.stdout
    assert Image.open(tmp_path / "sheet.png").size == (2 * 512 + 18, 2 * 410 + 18)
    refused = run_cli("preview", dataset, tmp_path / "sheet.pdf")
    assert refused.returncode == 1 and ".png or .html" in refused.stderr


def test_a_banks_page_ranks_its_scored_segments(demo_bank, visit, tmp_path):
    bank = Bank(shutil.copytree(demo_bank, tmp_path / "bank"))
    assert visit(bank.folder).locator("h2").all_text_contents() == ["Charts", "Left out", "Categories"]
    values = np.random.default_rng(0).permutation(96) / 100
    values[values >= 0.9] = np.nan
    bank.write_scores("mine", values)
    page = visit(bank.folder, 3)
    order = np.argsort(values).tolist()
    for title, rows in (("Best", order[89:69:-1]), ("Worst", order[:20])):
        part = page.locator("section", has=page.get_by_role("heading", name=title))
        assert part.locator("code").all_text_contents() == [bank.segment(row).key for row in rows]
        assert part.locator("li:last-child b").all_text_contents() == [f"{values[row]:.2f}" for row in rows]
    assert bars(page, "mine").total() == 90 and bars(page, "Categories").total() == 96
    shelf = page.locator(".shelf").first.locator("li:first-child b").all_text_contents()
    scored = [text for text in shelf if text != "none"]
    assert page.locator(".shelf").count() == 3 and len(shelf) == 8 and scored == sorted(scored, reverse=True)


def test_a_banks_names_and_reasons_stay_text(visit, tmp_path):
    categories = [Category(number + 1, name) for number, name in enumerate(NAMES)]
    with writing(tmp_path / "bank", categories, given_ids=False, source=NAMES[0]) as writer:
        for number, name in enumerate(NAMES):
            writer.add(prepare(Cutout(name, number, block(30, 20), phrase=name, description=name)))
        writer.commit({})
    (tmp_path / "bank" / "skipped.tsv").write_text("".join(f"{name}\t{name}\n" for name in [*NAMES, NAMES[0]]))
    page = visit(tmp_path / "bank")
    for selector in (".segment code", ".segment h4", ".rejections th"):
        assert page.locator(selector).all_text_contents() == NAMES
    assert page.locator(".rejections td:first-child").all_text_contents() == ["2", "1", "1", "1", "1"]
    assert page.locator("img").count() == len(NAMES) and page.title() == "bank · segmill"

    assert "shows 5 of 5 segments" in run_cli("preview", tmp_path / "bank", tmp_path / "sheet.png").stdout
    pixels = np.asarray(Image.open(tmp_path / "sheet.png")).astype(int)
    assert (np.abs(pixels - (200, 30, 30)).max(-1) < 8).sum() == pytest.approx(5 * 115 * 77, rel=0.05)
