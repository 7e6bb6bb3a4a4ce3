"""Singulars, plurals and articles of single words, from `inflect`."""

import os
import re
import threading
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from segmill.engine.categories import spelling
from segmill.engine.language.tokens import word_map, words_of

if TYPE_CHECKING:
    import inflect

# Where inflect is wrong, one way or the other ("gentlemans", "beany"), or picks another plural than is usual.
_PLURALS = word_map(
    """bison:bison dice:dice elk:elk shrimp:shrimp squid:squid tuna:tunas cactus:cacti fungus:fungi
    doberman:dobermans gentleman:gentlemen monarch:monarchs thief:thieves
    abdomen:abdomens ramen:ramens specimen:specimens
    bandeau:bandeaus emu:emus menu:menus taxi:taxis tofu:tofus tutu:tutus
    beanie:beanies bowtie:bowties hoodie:hoodies sharpie:sharpies smoothie:smoothies veggie:veggies
    christmas:christmases hommos:hommoses hoummos:hoummoses pancreas:pancreases tennis:tennises thermos:thermoses
    adidas:adidases louis:louises mercedes:mercedeses thomas:thomases"""
)
_SINGULARS = {many: one for one, many in _PLURALS.items()}
# inflect gives -oes to any word in -o that it doesn't know: "burritoes", "geckoes". Few things are spelt so.
_TAKE_OES = ("buffalo", "domino", "hero", "mango", "mosquito", "potato", "tomato", "torpedo", "volcano")
# inflect finds a singular for almost anything, so it is asked only about words that end as plurals do.
_PLURAL_ENDINGS = ("s", "men", "people", "children", "mice", "geese", "feet", "teeth", "oxen")
# The plural doesn't show these: "onesies" might be of "onesy", and "brioches" of "brioch".
_HIDDEN_ENDING = re.compile(r"(?:[ihosvxz]e|[iuxy])$")
_SYMBOL = 2  # letters, at most
_LAST_WORD = re.compile(r"[^\W\d_]+$")
_CACHED = 1 << 16
_importing = threading.Lock()


@cache
def _engine() -> "inflect.engine":
    """Imported at first use, with typeguard off: it would recompile inflect's methods, which takes over a second."""
    with _importing:
        was_set = "TYPEGUARD_DISABLE" in os.environ
        os.environ.setdefault("TYPEGUARD_DISABLE", "1")
        try:
            import inflect
        finally:
            if not was_set:
                del os.environ["TYPEGUARD_DISABLE"]
    return inflect.engine()


def plural(word: str) -> str:
    """The plural of a singular noun."""
    return _change_end(word, _plural) if _LAST_WORD.search(word) else f"{word}s"


def singular(word: str) -> str:
    """The singular of a plural noun. Any other word stays as it is."""
    return _change_end(word, _singular)


@lru_cache(_CACHED)
def article(phrase: str) -> str:
    """The "a" or "an" that goes before the phrase."""
    return _engine().a(phrase).split()[0]


@lru_cache(_CACHED)
def stem(word: str) -> str:
    """The same for a noun and its plural. It serves only to compare words."""
    one = singular(word)
    if one.endswith("s") and plural(one) == one:  # "scissors" has no singular, but people write "scissor"
        return one[:-1]
    return singular(plural(one)) if _HIDDEN_ENDING.search(one) else one


def stems(text: str) -> frozenset[str]:
    return frozenset(map(stem, words_of(text)))


def loose_spelling(name: str) -> str:
    """What `apple` shares with `Apple` and `apples`. `K` and `k` are symbols and differ, as `1-2` does from `12`."""
    words = " ".join(map(stem, spelling(name).split()))
    return re.sub(r"(?<!\d) | (?!\d)", "", words) if len(name) > _SYMBOL else name


def spelt_alike(names: Iterable[str], known: Iterable[str] = ()) -> tuple[str, str] | None:
    """The first two that have one loose spelling."""
    seen = {loose_spelling(name): name for name in known}
    pairs = ((seen.setdefault(loose_spelling(name), name), name) for name in names)
    return next((pair for pair in pairs if pair[0] != pair[1]), None)


def _change_end(word: str, change: Callable[[str], str]) -> str:
    """Capitals stay, as in "TVs". inflect would take them for a proper name's, or write "TVS"."""
    found = _LAST_WORD.search(word)
    if not found:
        return word
    lower = found[0].lower()
    changed = change(lower)
    if changed == lower:
        return word
    kept = len(lower)
    while not changed.startswith(lower[:kept]):
        kept -= 1
    return word[: found.start() + kept] + changed[kept:]


@lru_cache(_CACHED)
def _plural(word: str) -> str:
    if word in _PLURALS:
        return _PLURALS[word]
    if word.endswith("o") and not word.endswith(_TAKE_OES):
        return f"{word}s"
    many = _engine().plural_noun(word).lower()
    # inflect knows pronouns too, and would make "ours" of a mine.
    return many if many[0] == word[0] else f"{word}s"


@lru_cache(_CACHED)
def _singular(word: str) -> str:
    if word in _SINGULARS:
        return _SINGULARS[word]
    if word in _PLURALS or not word.endswith(_PLURAL_ENDINGS):
        return word
    # Asked for the singular of "bus" or "lens", inflect drops the s. But it knows that their plurals end in -es.
    if word.endswith("s") and _plural(word) not in (word, f"{word}s"):
        return word
    return _engine().singular_noun(word) or word
