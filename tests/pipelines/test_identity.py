"""Which names are one category, the order of classes, and what a folder of cut-outs holds."""

import json
import os
import shutil
import tarfile
from collections import Counter
from itertools import combinations
from random import Random
from types import SimpleNamespace

import pytest
import yaml

from segmill.api import Paste, Scenes
from segmill.engine.bank import format as layout
from segmill.engine.bank.reader import Bank
from segmill.engine.bank.writer import place_categories
from segmill.engine.categories import Category, Names
from segmill.engine.class_lists import read_class_list
from segmill.engine.errors import SegmillError
from segmill.engine.layout.choice.catalogue import open_catalogue
from segmill.engine.layout.choice.merging import merge_categories
from segmill.engine.layout.settings import BankSettings, SelectionSettings
from segmill.engine.sources.formats.cutouts import CutoutFile, folder_source
from segmill.pipelines.compose import compose
from segmill.pipelines.export import export
from segmill.pipelines.importing import import_bank
from tests.support import block, samples_of, save_image

PERSON = [{"id": 5, "name": "person", "synonyms": ["man", "woman"]}]


def cutouts(folder, *names):
    for shade, name in enumerate(names):
        save_image(folder / name / "a.png", block(60, 60, (200, 30, 30 + shade)))
    return folder


def bank_of(folder, *names, **options):
    import_bank(cutouts(folder / "in", *names), folder / "bank", workers=1, **options)
    return folder / "bank"


def saved(path, content):
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return str(path)


def catalogue_of(*banks, hosts=(), **selection):
    return open_catalogue([BankSettings(path=str(bank)) for bank in banks], SelectionSettings(**selection), hosts)


def labels(catalogue):
    """The category of each segment, by its folder."""
    numbers = [b << 32 | row for b, bank in enumerate(catalogue.banks) for row in range(len(bank))]
    return {catalogue.segment(number).key.split("/")[0]: catalogue.category(number).name for number in numbers}


def numbered(catalogue):
    return [(category.id, category.name) for category in catalogue.categories]


def skipped(bank):
    return dict(line.split("\t") for line in (bank / "skipped.tsv").read_text().splitlines())


def packed(folder):
    with tarfile.open(folder.with_suffix(".tar"), "w") as tar:
        for path in sorted(folder.iterdir()):
            tar.add(path, path.name)
    return folder.with_suffix(".tar")


def test_folders_that_differ_only_in_spelling_stay_apart(tmp_path):
    bank = bank_of(tmp_path, "K", "k", "t-shirt", "t_shirt")
    own = {name: name for name in ("K", "k", "t-shirt", "t_shirt")}
    assert labels(catalogue_of(bank)) == own
    assert labels(catalogue_of(bank, hosts=[Category(7, "k")])) == own
    assert labels(catalogue_of(bank, merge={"K": "k"})) == own | {"K": "k"}


def test_folders_whose_names_are_not_utf8_stay_apart(tmp_path):
    assert len(Bank(bank_of(tmp_path, os.fsdecode(b"\xc3\xe8"), os.fsdecode(b"\xb9\xb7"))).categories) == 2
    assert len(Bank(bank_of(tmp_path / "b", os.fsdecode(b"caf\xe8"), os.fsdecode(b"caf\xe9"))).categories) == 2


def test_what_one_list_keeps_apart_is_not_joined_through_others(tmp_path):
    banks = bank_of(tmp_path / "a", "K"), bank_of(tmp_path / "b", "k")
    assert labels(catalogue_of(*banks)) == {"K": "K", "k": "K"}
    assert labels(catalogue_of(*banks, categories=("k", "K"))) == {"K": "K", "k": "k"}
    assert numbered(catalogue_of(banks[1], categories=saved(tmp_path / "classes.txt", "K\nk"))) == [(1, "K"), (2, "k")]


def test_two_synonyms_of_one_entry_are_refused_unless_merged(tmp_path):
    bank = bank_of(tmp_path, "man", "woman")
    file = saved(tmp_path / "lvis.json", PERSON)
    with pytest.raises(SegmillError, match=r"'man' and 'woman' would become one category, 'person'.*selection\.merge"):
        catalogue_of(bank, categories=file)
    for merge in ({"man": "person", "woman": "person"}, {"woman": "man"}):
        assert labels(catalogue_of(bank, categories=file, merge=merge)) == {"man": "person", "woman": "person"}


@pytest.mark.parametrize("folders", [("man", "woman"), ("man", "person"), ("Person", "person")])
def test_a_category_map_never_joins_two_folders(tmp_path, folders):
    with pytest.raises(SegmillError, match="would become one category") as raised:
        bank_of(tmp_path, *folders, category_map=saved(tmp_path / "lvis.json", PERSON))
    assert all(repr(name) in str(raised.value) for name in folders)


def test_every_loose_join_is_named(tmp_path):
    bank = bank_of(tmp_path, "man", "Teddy_Bear", "cup")
    file = tmp_path / "lvis.json"
    saved(file, [*PERSON, {"id": 6, "name": "teddy bear"}, {"id": 7, "name": "cup"}])
    note = "Matched by spelling or synonym: 'man' as 'person', 'Teddy_Bear' as 'teddy bear'."
    assert catalogue_of(bank, categories=str(file)).notes == [note]
    assert folder_source(tmp_path / "in", None, file).notes[0] == note


def test_a_counted_id_does_not_choose_between_namesakes(tmp_path):
    with pytest.raises(SegmillError, match="'crane' could be any of"):
        catalogue_of(bank_of(tmp_path, "crane"), hosts=[Category(1, "crane"), Category(2, "crane")])


WORDS = ["k", "K", "man", "Man", "woman", "person", "t shirt", "T-Shirt", "t_shirt", "cup", "mug", "dog", "ant"]


def random_list(rng):
    names = rng.sample(WORDS, rng.randint(1, 5))
    ids = rng.sample(range(12), len(names))
    return [Category(i, name, tuple(rng.sample(WORDS, rng.randint(0, 2)))) for i, name in zip(ids, names, strict=True)]


def test_pairing_is_one_to_one_whatever_the_order():
    outcomes = Counter()
    for seed in range(1500):
        rng = Random(seed)
        ours = random_list(rng)
        theirs = random_list(rng)
        results = []
        for _ in range(2):
            rng.shuffle(ours)
            rng.shuffle(theirs)
            try:
                results.append(dict(zip(theirs, Names(ours).pair(theirs, "", ""), strict=True)))
            except SegmillError:
                results.append({})
        assert results[0] == results[1], seed
        found = [known for known in results[0].values() if known]
        assert len(found) == len(set(found)), seed
        exact = {category.name: category for category in ours}
        assert all(exact.get(other.name, known) == known for other, known in results[0].items()), seed
        outcomes[bool(results[0])] += 1
    assert outcomes[True] > 1000 and outcomes[False] > 30


def test_joined_lists_keep_their_members_ids_and_order(tmp_path):
    joined = 0
    for seed in range(1000):
        rng = Random(seed)
        hosts = random_list(rng) if rng.random() < 0.5 else []
        lists = [random_list(rng) for _ in range(rng.randint(1, 3))]
        classes = rng.sample(WORDS, rng.randint(0, 4))
        headers = [SimpleNamespace(counts=[1] * len(own), given_ids=rng.random() < 0.5) for own in lists]
        for header in headers:
            header.progress = {"drawn": 1}
        banks = [SimpleNamespace(categories=own, header=h, folder="") for own, h in zip(lists, headers, strict=True)]
        selection = SelectionSettings(categories=saved(tmp_path / "classes.txt", "\n".join(classes)) if classes else ())
        try:
            merged = merge_categories([(bank, BankSettings()) for bank in banks], selection, hosts)
        except SegmillError:
            continue
        joined += 1
        categories = merged.categories
        assert len({category.id for category in categories}) == len(categories), seed
        assert set(hosts) <= set(categories), seed
        given = list(zip(classes, categories, strict=False))
        assert len(given) == len(classes), seed
        for own, positions in zip(lists, merged.positions, strict=True):
            assert all(a != b or a < 0 for a, b in combinations(positions, 2)), seed
            given += [(category.name, categories[at]) for category, at in zip(own, positions, strict=True) if at >= 0]
        assert all(name == category.name or (name, category.name) in merged.joins for name, category in given), seed
    assert joined > 600


@pytest.mark.parametrize(
    "folders",
    [
        ("train/cat", "train/dog", "val/cat", "val/dog"),
        ("Train/cat", "test/dog"),
        ("train/cat", "train/dog"),
        ("train", "valid", "test"),
        ("train2017/cat", "extra/cat"),
        ("images/cat", "docs"),
        ("cat", "dog", "test/cat"),
        ("cat", "dog", "new/cat"),
        ("seg_train/cat", "seg_test/cat"),
        ("2024-05-01/cat", "2024-06-12/cat"),
        ("MyCutouts/cat", "MyCutouts/dog"),
    ],
)
def test_splits_and_parts_are_not_classes(tmp_path, folders):
    source = cutouts(tmp_path / "in", *folders)
    for each in (source, packed(source)):
        with pytest.raises(SegmillError, match=r"splits or parts|Everything in"):
            import_bank(each, tmp_path / "bank")
    assert import_bank(source, tmp_path / "bank", strip=0, workers=1).segments == len(folders)


@pytest.mark.parametrize(
    "folders", [("train",), ("train/red", "car/red"), ("train/train_3", "dataset/dataset_1"), ("train", "1/2", "2/1")]
)
def test_a_train_is_a_class(tmp_path, folders):
    assert "train" in labels(catalogue_of(bank_of(tmp_path, *folders)))


@pytest.mark.parametrize("way", ["list", "classes.txt", "data.yaml", "given ids", "map classes.txt", "map data.yaml"])
def test_the_class_order_reaches_the_exports(tmp_path, way):
    order = ["zebra", "ant"] if way == "list" else ["zebra", "yak", "ant"]
    saved(tmp_path / "classes.txt", "\n".join(order))
    saved(tmp_path / "data.yaml", "names:\n  2: ant\n  0: zebra\n  1: yak\n")
    saved(tmp_path / "ids.json", {"ant": 3, "zebra": 24})
    maps = {"given ids": "ids.json", "map classes.txt": "classes.txt", "map data.yaml": "data.yaml"}
    bank = bank_of(tmp_path, "ant", "zebra", category_map=tmp_path / maps[way] if way in maps else None)
    listed = order if way == "list" else str(tmp_path / ("data.yaml" if way == "data.yaml" else "classes.txt"))
    settings = {} if way.startswith("map") else {"selection.categories": listed}
    compose(bank, tmp_path / "out", 2, size=128, settings=settings, workers=1, device="cpu")
    for name in ("yolo", "odvg", "coco"):
        export(tmp_path / "out", tmp_path / name, name, workers=1)

    assert yaml.safe_load((tmp_path / "yolo" / "data.yaml").read_text())["names"] == dict(enumerate(order))
    assert list(json.loads((tmp_path / "odvg" / "label_map.json").read_text()).values()) == order
    entries = json.loads((tmp_path / "coco" / "instances.json").read_text())["categories"]
    ids = [24, 25, 3] if way == "given ids" else range(1, len(order) + 1)
    assert [(entry["id"], entry["name"]) for entry in entries] == list(zip(ids, order, strict=True))
    rows = [row for path in sorted((tmp_path / "yolo" / "labels").iterdir()) for row in path.read_text().splitlines()]
    objects = [item.category for sample in samples_of(tmp_path / "out") for item in sample.objects]
    assert [order[int(row.split()[0])] for row in rows] == objects


def test_an_excluded_class_keeps_the_place_that_the_banks_file_gave_it(tmp_path):
    saved(tmp_path / "classes.txt", "zebra\nbee\nant")
    bank = bank_of(tmp_path, "ant", "bee", "zebra", category_map=tmp_path / "classes.txt")
    catalogue = catalogue_of(bank, exclude=("zebra",))
    assert numbered(catalogue) == [(1, "zebra"), (2, "bee"), (3, "ant")]
    assert [category.name for category in catalogue.pasted_categories()] == ["bee", "ant"]


def test_banks_that_agree_on_a_name_agree_on_its_category(tmp_path):
    coco = bank_of(tmp_path / "coco", "car", category_map=saved(tmp_path / "ids.json", {"car": 3}))
    own = bank_of(tmp_path / "own", "car")
    assert numbered(catalogue_of(coco, own, hosts=[Category(207, "car_(automobile)")])) == [(207, "car_(automobile)")]


def test_scenes_and_paste_tell_of_joins(tmp_path):
    bank = bank_of(tmp_path, "man")
    settings = {"selection.categories": saved(tmp_path / "lvis.json", PERSON)}
    for maker in (Scenes, Paste):
        assert "'man' as 'person'" in " ".join(maker(bank, settings=settings).notes)


def test_metadata_files_that_disagree_are_refused(tmp_path):
    for name in ("red", "blue"):
        saved(cutouts(tmp_path, "mug") / f"{name}.json", {"mug": {"short_phrase": f"{name} mug"}})
    with pytest.raises(SegmillError, match="describes 'mug' otherwise"):
        folder_source(tmp_path, None, None)


def test_an_archive_for_each_category_does_not_make_its_folders_the_categories(tmp_path):
    (tmp_path / "in").mkdir()
    for name in ("cat", "dog"):
        with tarfile.open(tmp_path / "in" / f"{name}.tar", "w") as tar:
            tar.add(cutouts(tmp_path / name, "front", "side"), ".")
    with pytest.raises(SegmillError, match=r"cat\.tar and dog\.tar both hold"):
        folder_source(tmp_path / "in", None, None)


def test_a_zip_that_is_not_read_is_no_rival_to_the_tar_file_beside_it(tmp_path):
    cutouts(tmp_path / "unpacked", "cat", "dog")
    shutil.make_archive(tmp_path / "in" / "pets", "tar", tmp_path / "unpacked")
    shutil.make_archive(tmp_path / "in" / "backup", "zip", tmp_path / "unpacked")
    assert [one.name for one in folder_source(tmp_path / "in", None, None).categories] == ["cat", "dog"]


def test_a_list_is_added_to_a_bank_one_to_one():
    new, positions = place_categories([Category(1, "K")], [Category(1, "k"), Category(2, "K")], given_ids=False)
    assert (new, positions) == ([Category(2, "k")], [1, 0])


def test_neither_hosts_nor_exclusions_move_a_class(tmp_path):
    bank = bank_of(tmp_path, "ant", "bee", "zebra")
    hosts = [Category(1, "cow"), Category(2, "ant")]
    catalogue = catalogue_of(bank, hosts=hosts, categories=("zebra", "bee", "ant"), exclude=("bee",))
    assert numbered(catalogue) == [(3, "zebra"), (4, "bee"), (2, "ant"), (1, "cow")]
    assert [category.name for category in catalogue.pasted_categories()] == ["zebra", "ant"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("classes.txt", "\ufeffno \r\n010\r\n+\r\nteddy\u00a0bear\r\n\r\n"),
        ("data.yaml", "nc: 4\nnames: [no, 010, '+', teddy bear]"),
        ("data.YML", "names:  # by class\n  1: 010\n  0: no\n  2: +\n  3: teddy bear\n"),
    ],
)
def test_any_text_may_name_a_class(tmp_path, name, text):
    saved(tmp_path / name, text)
    assert read_class_list(tmp_path / name) == ["no", "010", "+", "teddy bear"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("c.txt", "\n", "no category"),
        ("c.txt", "crane\ncrane\nant", "'crane' twice"),
        ("c.txt", "Classes\nant", "line 1"),
        ("c.txt", "ant\n# pets\ndog", "line 2"),
        ("c.txt", "0: ant", "line 1"),
        ("d.yaml", "names: {0: ant, 2: bee}", "no name for class 1"),
        ("d.yaml", "nc: 3\nnames: [ant]", "`nc` as 3"),
        ("d.yaml", "train: images", "no `names`"),
        ("d.yaml", "names: [ant", "not YAML"),
    ],
)
def test_a_class_list_in_doubt_is_refused(tmp_path, name, text, message):
    saved(tmp_path / name, text)
    with pytest.raises(SegmillError, match=message):
        read_class_list(tmp_path / name)


def test_metadata_keys_match_like_any_name(tmp_path):
    cutouts(tmp_path / "in", "Teddy Bear", "Mug/Red One", "K", "k", "man")
    keys = ("teddy_bear", "mug_red_one", "k", "person", "tedy")
    saved(tmp_path / "in" / "text.json", {key: {"short_phrase": key} for key in keys})
    others = [{"id": i, "name": name} for i, name in enumerate(("Teddy Bear", "Mug", "K", "k"))]
    folder = bank_of(tmp_path, category_map=saved(tmp_path / "in" / "map.json", PERSON + others))
    bank = Bank(folder)
    phrases = {bank.segment(row).key.split("/")[0]: bank.segment(row).phrase for row in range(len(bank))}
    assert phrases == {"Teddy Bear": "teddy_bear", "Mug": "mug_red_one", "K": "", "k": "k", "man": "person"}
    assert skipped(folder) == {"tedy": "a metadata key that matches no folder"}


@pytest.mark.parametrize("archived", [False, True])
def test_every_file_that_is_not_read_is_counted_and_named(tmp_path, archived):
    source = cutouts(tmp_path / "in", "dog")
    strays = {"dog/IMG_1.HEIC", "dog/b.psd", "dog/more.zip", "dog/no_suffix", "notes.txt"}
    for name in (*strays, "dog/.DS_Store", "dog/Thumbs.db"):
        (source / name).write_bytes(b"bytes")
    (source / "dog" / "link.png").symlink_to("nowhere.png")
    summary = import_bank(packed(source) if archived else source, tmp_path / "bank", workers=1)
    assert (summary.segments, sum(summary.skipped.values())) == (1, 6)
    assert set(skipped(tmp_path / "bank")) == strays | {"dog/link.png"}
    assert "HEIC" in skipped(tmp_path / "bank")["dog/IMG_1.HEIC"]


def test_a_folder_of_nothing_but_heic_says_so(tmp_path):
    (tmp_path / "in" / "dog").mkdir(parents=True)
    (tmp_path / "in" / "dog" / "a.heic").write_bytes(b"bytes")
    with pytest.raises(SegmillError, match=r"dog/a\.heic is a HEIC image"):
        import_bank(tmp_path / "in", tmp_path / "bank")


@pytest.mark.parametrize("archived", [False, True])
def test_a_cut_out_is_known_by_its_content(tmp_path, archived):
    def imported(colour):
        path = save_image(tmp_path / "in" / "dog" / "a.tif", block(20, 20, colour))
        os.utime(path, (0, 0))
        return import_bank(packed(tmp_path / "in") if archived else tmp_path / "in", tmp_path / "bank", workers=1)

    assert imported((200, 0, 0)).segments == imported((200, 0, 0)).segments == 1
    with pytest.raises(SegmillError, match="before a change"):
        imported((0, 0, 200))


def test_a_bank_that_knew_only_lengths_opens_and_is_not_taken_for_current(tmp_path, monkeypatch):
    def by_length(item):
        return repr((item.name, item.file.stat().st_size, item.category, item.metadata))

    with monkeypatch.context() as patch:
        patch.setattr(CutoutFile, "identity", by_length)
        bank = bank_of(tmp_path, "dog")
    with pytest.raises(SegmillError, match="before a change"):
        bank_of(tmp_path, "dog")
    assert layout.read_header(bank).complete and Bank(bank).rgba(0).shape == (60, 60, 4)


def test_a_category_that_is_never_drawn_is_named_with_the_cause(tmp_path):
    save_image(tmp_path / "in" / "elk" / "speck.png", block(2, 2))
    bank = bank_of(tmp_path, "ant", "bee", "cow", "dog")
    assert catalogue_of(bank).notes == ["No bank has a segment of elk."]
    assert catalogue_of(bank, categories=("ant", "bee", "cow"), exclude=("bee",), weights={"cow": 0}).notes == [
        "Never drawn, since selection.exclude names them: bee.",
        "Never drawn, since their weight is 0: cow.",
        "Never drawn, since selection.categories lacks them: dog.",
    ]


def test_one_file_is_not_pasted_under_two_classes_or_as_a_distractor_too(tmp_path):
    file = save_image(tmp_path / "a.png", block(30, 30))
    for name in ("apple", "brick"):
        (tmp_path / name / name).mkdir(parents=True)
        (tmp_path / name / name / "a.png").write_bytes(file.read_bytes())
        import_bank(tmp_path / name, tmp_path / f"{name}.bank", workers=1)
    apples, bricks = tmp_path / "apple.bank", tmp_path / "brick.bank"
    for banks, keywords in (([apples, bricks], {}), ([apples], {"distractors": bricks})):
        with pytest.raises(SegmillError, match="the same cut-out is 'apple'"):
            compose(banks, tmp_path / "out", 1, size=64, objects=1, **keywords)
