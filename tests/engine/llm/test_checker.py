import re

import msgspec
import pytest

from segmill.engine.categories import Category
from segmill.engine.expressions.checker import Dropped, check
from segmill.engine.expressions.naming import Glossary, Naming
from segmill.engine.llm.describing import Reply, Written, keep
from segmill.engine.sample import Expression, Rle, Sample, SceneObject
from segmill.exporters.dataset.manifest import read_manifest
from tests.support import samples_of

NAMES = ["dog", "cup", "orange_(fruit)", "tank_top", "hot dog", "bus", "person", "cat", "dining table"]
ABOVE = {"dog": "animal", "cat": "animal", "bus": "vehicle"}
GLOSSARY = Glossary([Category(n, name, (), ABOVE.get(name, "other")) for n, name in enumerate(NAMES)])


def thing(number, name, x, y, side, crowd=0, **known):
    box = x, y, side, side
    rle = Rle((1000, 1000), "")
    phrase = known.pop("phrase", name)
    return SceneObject(number, NAMES.index(name), name, phrase, "", box, side**2, 1, crowd, "pasted", rle, **known)


OBJECTS = [
    thing(1, "dog", 20, 400, 250, colour="brown", description="A brown terrier with a leather collar"),
    thing(2, "dog", 800, 450, 120, colour="white", description="A fluffy white poodle"),
    thing(3, "cup", 300, 480, 60, colour="red", features=("striped",)),
    thing(4, "cup", 860, 40, 60, colour="green", features=("spotted",)),
    thing(5, "orange_(fruit)", 60, 60, 80),
    thing(6, "tank_top", 450, 850, 100),
    thing(7, "person", 700, 800, 150, crowd=1),
    thing(8, "dining table", 450, 50, 150),
]


def scene(exhaustive=True, incomplete=()):
    return Naming(Sample(1000, 1000, exhaustive, OBJECTS, [], not_exhaustive_category_ids=incomplete), GLOSSARY)


def outcome(text, targets, naming):
    try:
        return check(text, targets, naming)
    except Dropped as reason:
        return str(reason)


@pytest.mark.parametrize(
    ("text", "targets", "expected"),
    [
        ("The brown dog", [1], "attribute"),
        ("a dog wearing a leather collar", [1], "attribute"),
        ("the fluffy poodle", [2], "attribute"),
        ("the crimson cup with stripes", [3], "attribute"),
        ("both of the dogs", [1, 2], "attribute"),
        ("a pair of dogs", [1, 2], "attribute"),
        ("a pair of brown dogs", [1], "wrong number"),
        ("all the animals", [1, 2], "attribute"),
        ("the smaller dog", [2], "attribute"),
        ("the orange", [5], "attribute"),
        ("the tank top", [6], "attribute"),
        ("the table", [8], "attribute"),
        ("the cup that isn't red", [4], "attribute"),
        ("the red cup and the white dog", [2, 3], "attribute"),
        ("the cat", [], "attribute"),
        ("the buses", [], "attribute"),
        ("the blue cup", [], "attribute"),
        ("the left dog", [1], "spatial"),
        ("the dog on the right-hand side of the image", [2], "spatial"),
        ("the cup in the upper-right corner", [4], "spatial"),
        ("the right-most cup", [4], "spatial"),
        ("the orange near the top", [5], "spatial"),
        ("the cup closest to the tank top", [3], "spatial"),
        ("the cup to the right of the table", [4], "spatial"),
        ("the cup next to the brown dog", [3], "mixed"),
        ("the dog below the green cup and to the right of the red cup", [2], "mixed"),
        ("the brown dog", [9], "unknown id"),
        ("the people", [7], "crowd"),
        ("the cup", [], "not absent"),
        ("the sleeping dog", [], "not absent"),
        ("the horse", [], "absence unknown"),
        ("the cat", [1], "wrong noun"),
        ("the hot dog", [1], "wrong noun"),
        ("the blue cup", [3], "wrong colour"),
        ("the cup that is not red", [3], "wrong colour"),
        ("the striped cup", [4], "wrong detail"),
        ("the dog with a collar", [2], "wrong detail"),
        ("the dog on the right", [1], "wrong position"),
        ("the leftmost dog", [2], "wrong order"),
        ("the cup farthest from the tank top", [3], "wrong order"),
        ("the biggest dog", [2], "wrong size"),
        ("the tiny brown dog", [1], "wrong size"),
        ("the dog left of the red cup", [2], "wrong relation"),
        ("the cup next to the white dog", [3], "wrong relation"),
        ("the orange above the cat", [5], "wrong relation"),
        ("the dogs", [1], "true of another"),
        ("the cup", [3], "true of another"),
        ("the sleeping brown dog", [1], "not recorded"),
        ("the teal cup", [3], "not recorded"),
        ("the dog", [1, 2], "wrong number"),
        ("the three dogs", [1, 2], "wrong number"),
        ("the blue tank top", [6], "in doubt"),
        ("the wooden table", [8], "not recorded"),
        ("the orange left of the cup", [5], "in doubt"),
        ("the brown dog leash", [1], "unreadable"),
        ("the red cup on the table", [3], "in doubt"),
        ("tank top 6", [6], "unreadable"),
        ("the giraffe", [1], "unreadable"),
        ("the brown dog's collar", [1], "unreadable"),
        ("the brown dog behind the red cup", [1], "in doubt"),
        ("the dog with a dog to its right", [2], "unreadable"),
        ("the orange on top of the table", [5], "unreadable"),
        ("the orange at the top of the table", [5], "unreadable"),
        ("the orange not on the left", [5], "unreadable"),
        ("the second dog", [2], "unreadable"),
        ("", [1], "unreadable"),
    ],
)
def test_a_text_is_typed_or_dropped_for_its_reason(text, targets, expected):
    assert outcome(text, targets, scene()) == expected


def test_a_photo_may_show_more():
    photo = scene(False, (0, 1))
    assert outcome("the brown dog", [1], photo) == "attribute"
    assert outcome("the cat", [], photo) == "absence unknown"
    for text, targets in (("the leftmost dog", [1]), ("all the dogs", [1, 2]), ("the largest object", [1])):
        assert outcome(text, targets, photo) == "in doubt"


def test_what_is_shown_unlabelled_is_not_absent():
    assert outcome("the cat", [], scene(True, (NAMES.index("cat"),))) == "in doubt"


def test_repeats_and_surplus_are_dropped():
    looks = [
        "brown terrier",
        "brown animal",
        "dog with a collar",
        "larger dog",
        "bigger dog",
        "largest dog",
        "biggest dog",
    ]
    texts = ["The brown  dog.", *(f"the {look}" for look in looks), "the larger dog", "a brown\0dog"]
    reply = Reply(spatial=[Written(text, [1, 1]) for text in texts])
    kept, dropped = keep(reply, scene(), [Expression("the brown dog", "attribute", [1])])
    assert kept == [Expression(text, "attribute", [1], "model", rivals=1) for text in texts[1:7]]
    assert dropped == {"repeat": 2, "surplus": 1, "unreadable": 1}


def test_rule_made_expressions_hold_until_they_are_spoilt(dataset):
    glossary = Glossary(read_manifest(dataset).categories)
    types = {"attribute", "spatial", "mixed"}
    opposite = {"left": "right", "right": "left", "above": "below", "below": "above"}
    swapped = 0
    for sample in samples_of(dataset):
        naming = Naming(sample, glossary)
        for rule in sample.expressions:
            if " between " in rule.text:  # which is not read back
                continue
            assert outcome(rule.text, rule.targets, naming) == rule.type, rule
            for other in {item.id for item in sample.objects} - set(rule.targets):
                assert outcome(rule.text, [other, *rule.targets[1:]], naming) not in types, rule
            text, sides = re.subn("|".join(opposite), lambda side: opposite[side[0]], rule.text)
            # The middle one of three is second from either side.
            if rule.targets and sides == 1 and all("place" not in c for c in msgspec.json.decode(rule.form)):
                assert outcome(text, rule.targets, naming) not in types, text
                swapped += 1
    assert swapped > 50


@pytest.mark.parametrize(
    ("text", "targets", "kept"),
    [
        ("The brown dog", [1], "a brown dog"),
        ("the dogs", [1, 2], "dogs"),
        ("the orange", [5], "an orange"),
        ("the dog to the left of the red cup", [1], "a dog to the left of the red cup"),
        ("the tank top at the bottom", [6], "the tank top at the bottom"),
    ],
)
def test_the_is_not_said_of_what_may_also_be_there_unlabelled(text, targets, kept):
    naming = scene(exhaustive=False, incomplete=(NAMES.index("dog"), NAMES.index("orange_(fruit)")))
    (expression,), _ = keep(Reply([Written(text, targets)]), naming, [])
    assert expression.text == kept
