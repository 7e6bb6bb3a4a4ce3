import numpy as np
import pytest

from segmill.engine.bank.colour import colour_pair, dominant_colour
from segmill.engine.categories import Category
from segmill.engine.expressions.attributes import attributes
from segmill.engine.expressions.english import say
from segmill.engine.expressions.form import Clause
from segmill.engine.expressions.scene import Scene, Vocabulary
from segmill.engine.expressions.writer import ExpressionSettings, write_expressions
from segmill.engine.language.nouns import kind
from segmill.engine.sample import Rle, Sample, SceneObject
from tests.support import block

NAMES = [
    "cup",
    "dog",
    "hot_dog",
    "puppy",
    "animal",
    "bow_(weapon)",
    "bow_(ribbon)",
    "ball",
    "cat",
    "scissors",
    "knife",
    "pocketknife",
]
VOCABULARY = Vocabulary([Category(i, name) for i, name in enumerate(NAMES)])
ID = {name: i for i, name in enumerate(NAMES)}


def sample_of(*objects):
    """Objects as (category, x, y, other labels): 100-pixel squares on a 1000-pixel canvas."""
    items = []
    for number, (name, x, y, extra) in enumerate(objects, 1):
        labels = {"phrase": name, "visible_fraction": 1.0, "iscrowd": 0, **extra}
        fixed = {"segment": "", "bbox": (x, y, 100, 100), "area": 10_000, "origin": "pasted"}
        items.append(SceneObject(number, ID[name], name, segmentation=Rle((1000, 1000), ""), **fixed, **labels))
    return Sample(1000, 1000, True, items, [])


def evaluate(clause, *objects, unlabelled=()):
    return Scene(sample_of(*objects), VOCABULARY, set(unlabelled)).evaluate(clause)


def test_agreement_and_units():
    scene = Scene(sample_of(), VOCABULARY, set())
    assert say(Clause(ID["scissors"], not_colour="red"), 1, scene, lambda: 0.0) == "the scissors that are not red"
    assert say(Clause(ID["scissors"], "red"), 2, scene, lambda: 0.9) == "both pairs of red scissors"


def test_listed_synonyms_are_used():
    scene = Scene(sample_of(), Vocabulary([Category(1, "sofa", ("sofa", "couch"))]), set())
    assert {say(Clause(1), 1, scene, iter([0.1, x]).__next__) for x in (0, 0.9)} == {"the sofa", "the couch"}


def test_only_exact_synonyms_of_lvis_are_said():
    person = Category(1, "person", ("baby", "girl"), "", "f")
    sofa = Category(2, "sofa", ("couch", "lounge"), "", "f")
    assert [[noun.one for noun in kind(entry).sayable] for entry in (person, sofa)] == [["person"], ["sofa", "couch"]]


def test_an_unknown_colour_is_not_known_to_differ():
    red, blue, unknown = (("cup", 300 * i, 0, {"colour": colour}) for i, colour in enumerate(("red", "blue", "")))
    assert evaluate(Clause(0, "red"), red, blue) == [0]
    assert evaluate(Clause(0, not_colour="red"), red, blue) == [1]
    for clause in (Clause(0, "red"), Clause(0, not_colour="red"), Clause(0, "green")):
        assert evaluate(clause, red, blue, unknown) is None
    assert evaluate(Clause(0, "red"), red, ("cup", 500, 0, {"colour": "orange"})) is None


@pytest.mark.parametrize(
    ("noun", "other"),
    [
        ("knife", "pocketknife"),
        ("dog", "hot_dog"),
        ("dog", "puppy"),
        ("dog", "animal"),
        ("bow_(weapon)", "bow_(ribbon)"),
    ],
)
def test_a_noun_that_might_fit_another_category_is_in_doubt(noun, other):
    assert evaluate(Clause(ID[noun]), (noun, 0, 0, {}), ("cup", 800, 0, {})) == [0]
    assert evaluate(Clause(ID[noun]), (noun, 0, 0, {}), (other, 800, 0, {})) is None
    assert evaluate(Clause(ID[noun]), (other, 800, 0, {})) is None
    assert evaluate(Clause(ID[noun], region="left"), (noun, 0, 0, {}), (other, 800, 0, {})) == [0]


def test_what_a_segment_shows_besides_itself_is_not_called_absent():
    assert evaluate(Clause(ID["ball"]), ("cat", 0, 0, {})) == []
    assert evaluate(Clause(ID["ball"]), ("cat", 0, 0, {"description": "A cat playing with two balls"})) is None
    assert evaluate(Clause(ID["cup"]), ("cat", 0, 0, {}), unlabelled=[ID["cup"]]) is None


def test_near_ties_crowds_and_slivers_are_left_out():
    leftmost = Clause(0, rank="left")
    assert evaluate(leftmost, ("cup", 100, 0, {}), ("cup", 300, 500, {})) == [0]
    assert evaluate(leftmost, ("cup", 100, 0, {}), ("cup", 120, 500, {})) is None
    for extra in ({"iscrowd": 1}, {"visible_fraction": 0.1}):
        assert evaluate(Clause(0), ("cup", 0, 0, {}), ("cup", 500, 0, extra)) is None


def test_two_objects_with_one_description_are_both_targets():
    twins = [("cup", x, 450, {"phrase": "red cup with a lid", "colour": "red"}) for x in (450, 460)]
    for index in range(30):
        found = write_expressions(sample_of(*twins), set(), VOCABULARY, ExpressionSettings(), 0, index)
        assert found and all(expression.targets in ([], [1, 2]) for expression in found)


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("cup", ("left cup", "red", ("on the left", "Shiny")), ("red cup", "red", ("shiny",))),
        ("cup", ("A very tiny pink cup.", "", ()), ("pink cup", "", ())),
        ("cup", ("white cup", "grey", ()), ("white cup", "", ())),
        ("cup", ("", "", ("gray",)), ("grey cup", "grey", ("grey",))),
        ("tank_top", ("ribbed tank_top", "", ()), ("ribbed tank top", "", ())),
        ("person", ("", "black", ()), ("person", "", ())),
        ("orange", ("", "orange", ()), ("orange", "orange", ())),
    ],
)
def test_attributes_keep_only_what_stays_true(name, given, expected):
    found = attributes(Category(1, name), given[0], given[1], "", given[2])
    assert (found.phrase, found.colour, found.features) == expected


def test_a_colour_is_measured_only_where_one_dominates():
    red = block(20, 20, (200, 20, 30))
    blue = block(20, 20, (30, 70, 200))
    assert [dominant_colour(rgba) for rgba in (red, blue, block(9, 9, (250, 250, 245)))] == ["red", "blue", "white"]
    assert dominant_colour(np.hstack([red, blue])) == ""
    assert dominant_colour(np.hstack([red, red, red, blue])) == "red"
    assert dominant_colour(block(20, 20, (20, 150, 150))) == ""


CAT = Clause(ID["cat"])


def test_what_is_higher_but_far_to_one_side_is_not_above():
    above = Clause(ID["dog"], relation="above", anchor=CAT)
    assert evaluate(above, ("cat", 100, 500, {}), ("dog", 120, 200, {}), ("dog", 800, 300, {})) == [1]
    assert evaluate(above, ("cat", 100, 500, {}), ("dog", 300, 100, {})) is None


def test_depth_is_known_only_where_one_object_hides_another():
    behind = Clause(ID["dog"], relation="behind", anchor=CAT)
    objects = [("dog", 100, 100, {"hidden_by": (3,)}), ("dog", 700, 700, {}), ("cat", 150, 150, {})]
    assert evaluate(behind, *objects) == [0]
    assert evaluate(Clause(ID["dog"], relation="front", anchor=CAT), *objects) == []
    assert evaluate(behind, *objects, ("dog", 200, 200, {})) is None


def test_next_to_and_between():
    objects = [("cat", 100, 400, {}), ("dog", 220, 400, {}), ("ball", 380, 410, {}), ("dog", 800, 400, {})]
    assert evaluate(Clause(ID["dog"], relation="near", anchor=CAT), *objects) == [1]
    assert evaluate(Clause(ID["dog"], relation="between", anchor=CAT, second=Clause(ID["ball"])), *objects) == [1]


def test_lighter_needs_most_of_one_to_be_far_lighter_than_most_of_the_other():
    def lightest(other):
        dogs = ("dog", 0, 0, {"lightness": (70, 90)}), ("dog", 500, 0, {"lightness": other})
        return evaluate(Clause(ID["dog"], rank="lightest"), *dogs)

    assert [lightest(other) for other in ((10, 40), (10, 65), ())] == [[0], None, None]


def test_the_first_two_need_no_order_between_them():
    dogs = [("dog", x, y, {}) for x, y in ((0, 0), (10, 300), (600, 0))]
    assert evaluate(Clause(ID["dog"], rank="left", take=2), *dogs) == [0, 1]
    assert evaluate(Clause(ID["dog"], rank="right", take=2), *dogs) is None


def test_two_colours_are_measured_and_told_from_others():
    halves = block(60, 60, (200, 20, 20))
    halves[: len(halves) // 2, :, :3] = 245
    assert (dominant_colour(halves), colour_pair(halves)) == ("", "red and white")
    cups = ("cup", 0, 0, {"colour_pair": "red and white"}), ("cup", 500, 0, {"colour": "blue"})
    assert [evaluate(Clause(ID["cup"], one), *cups) for one in ("red and white", "blue", "red")] == [[0], [1], None]
    covered = ("cup", 0, 0, {"colour_pair": "red and white", "visible_fraction": 0.7})
    assert evaluate(Clause(ID["cup"], "red and white"), covered) is None


def test_broad_names_of_different_realms_do_not_put_each_other_in_doubt():
    names = ["vehicle", "animal", "dog", "toy"]
    vocabulary = Vocabulary([Category(number, name) for number, name in enumerate(names)])

    def found(noun, *others):
        sample = sample_of(*(("cup", 200 * i, 0, {"phrase": name}) for i, name in enumerate((noun, *others))))
        for item in sample.objects:
            item.category_id = names.index(item.phrase)
        return Scene(sample, vocabulary, set()).evaluate(Clause(names.index(noun)))

    assert found("vehicle", "animal", "dog") == [0]
    assert [found("animal", "dog"), found("dog", "animal"), found("vehicle", "toy")] == [None] * 3
