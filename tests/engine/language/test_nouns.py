import pytest

from segmill.engine.categories import Category
from segmill.engine.expressions.attributes import attributes
from segmill.engine.language.mentions import Mentions
from segmill.engine.language.nouns import RelatedCategories, kind, noun, plain, same_things
from segmill.engine.language.pose import told_by_pose
from segmill.engine.language.position import mirror_twins


@pytest.mark.parametrize(
    ("name", "one", "many"),
    [
        ("bath_towel", "bath towel", "bath towels"),
        ("ram_(animal)", "ram", "rams"),
        ("helmet_(missing)", "missing helmet", "missing helmets"),
        ("Egg_tart", "egg tart", "egg tarts"),
        ("tv", "TV", "TVs"),
        ("person", "person", "people"),
        ("wine glass", "wine glass", "wine glasses"),
        ("bus", "bus", "buses"),
        ("knife", "knife", "knives"),
        ("giraffe", "giraffe", "giraffes"),
        ("cherry", "cherry", "cherries"),
        ("snowman", "snowman", "snowmen"),
        ("ottoman", "ottoman", "ottomans"),
        ("sheep", "sheep", "sheep"),
        ("skis", "skis", "pairs of skis"),
        ("broccoli", "broccoli", "pieces of broccoli"),
        ("box_of_tissues", "box of tissues", "boxes of tissues"),
        ("Cabinet/shelf", "cabinet or shelf", "cabinets or shelves"),
        ("fork, knife or spoon", "fork or knife or spoon", "forks or knives or spoons"),
        ("black or white cat", "black or white cat", "black or white cats"),
        ("tench, Tinca tinca", "tench", "tenches"),
        ("1/2 bolt", "1/2 bolt", "1/2 bolts"),
        ("cattle", "cattle", "head of cattle"),
        ("dogs", "dog", "dogs"),
        ("cookies", "cookie", "cookies"),
        ("cherries", "cherry", "cherries"),
        ("buses", "bus", "buses"),
        ("horses", "horse", "horses"),
        ("peaches", "peach", "peaches"),
        ("knives", "knife", "knives"),
        ("monitor_(computer_equipment) computer_monitor", "monitor", "monitors"),
        ("grapes", "grapes", "sets of grapes"),
        ("goldfish", "goldfish", "goldfish"),
        ("die", "die", "dice"),
        ("women", "woman", "women"),
        ("ramen", "ramen", "ramens"),
        ("kiwis", "kiwi", "kiwis"),
        ("glass", "glass", "glasses"),
        ("glasses", "glasses", "pairs of glasses"),
        ("scissors", "scissors", "pairs of scissors"),
        ("underpants", "underpants", "pairs of underpants"),
        ("burrito", "burrito", "burritos"),
        ("sweet_potato", "sweet potato", "sweet potatoes"),
        ("mine", "mine", "mines"),
        ("iPod", "iPod", "iPods"),
        ("SUVs", "SUV", "SUVs"),
        ("747", "747", "747s"),
        ("狗", "狗", "狗s"),
    ],
)
def test_nouns(name, one, many):
    assert kind(Category(1, name)).nouns[0][:2] == (one, many)


def test_a_name_with_a_code_on_its_end_is_still_that_thing():
    assert RelatedCategories([Category(1, "screw"), Category(2, "screwM4")])(2) == {1, 2}


def test_a_cane_is_not_related_to_a_can():
    related = RelatedCategories(Category(i, name) for i, name in enumerate(["walking_cane", "can", "trash_cans"]))
    assert related(0) == {0}
    assert related(1) == {1, 2}


@pytest.mark.parametrize("name", ["men", "Women", "children", "workers", "person_1", "Person-walking", "old men"])
def test_people_are_people_however_the_folder_is_named(name):
    assert kind(Category(1, name)).person


@pytest.mark.parametrize("name", ["baby carriage", "CD players", "building", "7"])
def test_things_are_not_people(name):
    assert not kind(Category(1, name)).person


def test_a_broad_name_is_broad_in_the_plural():
    related = RelatedCategories([Category(1, "Animals"), Category(2, "dog"), Category(3, "vehicles_2")])
    assert related(2) == {1, 2, 3}


def test_each_alternative_of_a_name_is_related():
    assert RelatedCategories([Category(1, "Pen/Pencil"), Category(2, "pen")])(2) == {1, 2}


def test_a_class_of_all_people_is_not_called_by_a_narrower_name():
    assert kind(Category(1, "baby", ("baby", "man", "person"), frequency="f")).sayable[0].one == "person"


@pytest.mark.parametrize(
    ("phrase", "colour", "kept"),
    [
        ("red mug", "blue", "mug"),
        ("red mug", "orange", "red mug"),
        ("mug with a red lid", "blue", "mug with a red lid"),
    ],
)
def test_a_phrase_that_the_pixels_plainly_contradict_is_dropped(phrase, colour, kept):
    assert attributes(Category(1, "mug"), phrase, colour, "", ()).phrase == kept


@pytest.mark.parametrize(
    ("name", "one"),
    [
        ("AS", "AS"),
        ("10s", "10s"),
        ("GPS", "GPS"),
        ("DOGS", "DOG"),
        ("GreenApples", "green apple"),
        ("iPhone", "iPhone"),
        ("NO_vests", "no-vest"),
    ],
)
def test_a_code_is_no_plural_and_joined_words_are_parted(name, one):
    assert noun(plain(name)).one == one


@pytest.mark.parametrize(
    ("one", "other", "related"),
    [
        ("doughnut", "donuts", True),
        ("fridge", "refrigerator", True),
        ("pedestrian", "woman", True),
        ("tvmonitor", "tv", True),
        ("man", "woman", False),
    ],
)
def test_names_that_may_be_true_of_one_object(one, other, related):
    find = RelatedCategories([Category(1, one), Category(2, other)])
    assert (2 in find(1)) == (1 in find(2)) == related


@pytest.mark.parametrize(
    ("text", "named"), [("A man riding a horse", {1}), ("on a settee", {2}), ("a brown pony", set())]
)
def test_a_text_names_a_class_by_kin_or_synonym(text, named):
    classes = [Category(1, "person"), Category(2, "couch", ("settee",)), Category(3, "horse")]
    assert Mentions(classes).of(text, classes[2]) == named


def test_names_that_differ_only_by_pose_or_spelling():
    posed = {"pole", "leaning_pole", "red_square", "circles", "bolt 45deg"}
    assert told_by_pose([*posed, "wire"]) == posed
    assert same_things(["dog", "Dogs", "donut", "doughnut", "cat"]) == ["dog and Dogs", "donut and doughnut"]


def test_classes_that_a_mirror_swaps_are_known_however_they_are_named():
    twins = {"hand_L", "hand_R", "clockwise", "anti-clockwise", "eastbound", "westbound"}
    assert mirror_twins([*twins, "right whale", "dog"]) == twins
