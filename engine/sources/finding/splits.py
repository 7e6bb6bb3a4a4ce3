"""Telling a dataset's training photos from those that it holds out."""

import posixpath
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path, PurePosixPath
from typing import Literal

Split = Literal["train", "validation", "test"]

SET_ASIDE = "in a folder of what is set aside"

_WORDS: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "trainval": "train",
    "train_val": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "minival": "validation",
    "validate": "validation",
    "eval": "validation",
    "evaluation": "validation",
    "dev": "validation",
    "holdout": "validation",
    "hold_out": "validation",
    "hold-out": "validation",
    "heldout": "validation",
    "held_out": "validation",
    "held-out": "validation",
    "held out": "validation",
    "unseen": "validation",
    "test": "test",
    "testing": "test",
}
# The Medical Decathlon's folders, and the usual words of other languages.
_FOREIGN: dict[Split, str] = {
    "train": "imagestr labelstr treino treinamento entrenamiento trainingsdaten 训练集 학습 学習 обучение",
    "validation": "validacao validação validacion validación validierung validierungsdaten 验证集 검증 検証 валидация",
    "test": "imagests labelsts teste prueba testdaten 测试集 테스트 テスト тест",
}
_WORDS |= {word: split for split, words in _FOREIGN.items() for word in words.split()}
# These name splits only beside one of their own for training.
_SHORT: dict[str, Split] = {"tr": "train", "trn": "train", "va": "validation", "vl": "validation", "vld": "validation"}
_SHORT |= dict.fromkeys(("te", "ts", "tst"), "test")
_PLAIN = ("validation", "holdout", "heldout")  # which name no thing
_LAST_WORDS = ("val", "valid", "test", "testing")
_FILLER = (
    r"obj|set|data|dataset|(?:auto)?split|list|images?|imgs?|photos|files|names|ids|idx|indices|labels?|masks?"
    r"|annotations?|annots?|anns?"
)
_FOLDER = re.compile(
    rf"(?:(?:{_FILLER})[ _-]?)?({'|'.join(_WORDS)})(?:[ _-]?(?:v?\d+|dev|fold|batch|{_FILLER}))*+(?:[ _-]?[ab])?"
)
_HELD_OUT_WORD = re.compile("|".join(sorted((word for word in _WORDS if _WORDS[word] != "train"), key=len)[::-1]))
_SET_ASIDE = re.compile(
    r"(to )?(reject|discard|ignor|exclud|delet|remov)e?[ds]?|trash|wrong|unused|(bad|wrong) (labels?|annotations?)"
    r"|to ?do|to (label|annotate)|un(labell?ed|annotated)|predict\d*|backups?"
    r"|(old )?(do not|don'?t|not for) (use|train(ing)?)"
)
_UNFINISHED = re.compile(
    r"(incomplete|unfinished|in.?progress|partial(ly)?|to.?do|skip(ped)?)(.?(label|annotat)\w*)?", re.IGNORECASE
)
_MARKED = re.compile(r"(val|test)[ _-](?:img|image)?[ _-]?\d+|.*\d[ _-](val|test)", re.IGNORECASE)
_DOUBLE = re.compile("(test)-dev|(train)[_+-]val(?![a-z]|.test)", re.IGNORECASE)  # each is one split
_WORD = re.compile("[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def split_of_folder(name: str) -> Split | None:
    """`valid`, `train2017` and `obj_test_data` are splits. `test_tubes` is none."""
    found = _FOLDER.fullmatch(name.strip().casefold())
    return _WORDS[found[1]] if found else None


def is_set_aside(folder: str) -> bool:
    """Whether its name, such as `rejected`, says that what it holds is not to be used."""
    return bool(_SET_ASIDE.fullmatch(re.sub(r"[\s_-]+", " ", folder.casefold()).strip()))


def says_unfinished(mark: str) -> bool:
    """Of a photo's flag or status."""
    return bool(_UNFINISHED.fullmatch(mark)) or is_set_aside(mark)


def split_of_path(name: str) -> Split | None:
    """By the folders that a file lies in."""
    return strictest(map(split_of_folder, name.split("/")[:-1]))


def in_held_out_folder(name: str) -> bool:
    return split_of_path(name) not in (None, "train")


def split_of_stem(stem: str) -> Split | None:
    """By the last such word in a file's name, as in `instances_val2017`."""
    return next(reversed(_splits_in(stem)), None)


def held_out_siblings(file: Path) -> dict[Path, Split]:
    """Those beside a file that are named alike but for the split, or for the split alone.

    `instances_train.json` has `instances_val.json`, and `labels.json` has `labels_test.json`. Both have `val.json`.
    """
    if split_of_stem(file.stem) not in (None, "train") or _DOUBLE.search(file.stem):
        return {}
    stem = file.stem.casefold()
    word = f"(?:{_HELD_OUT_WORD.pattern})"
    alike = f"(?:train(?:ing)?|{word})".join(map(re.escape, re.split("train(?:ing)?", stem)))
    pattern = re.compile(f"{alike}|(?:{re.escape(stem)}[ ._-])?{word}")
    others = (path for path in sorted(file.parent.iterdir()) if path != file and path.suffix == file.suffix)
    splits = ((path, split_of_list(path.name)) for path in others if pattern.fullmatch(path.stem.casefold()))
    return {path: split for path, split in splits if split and split != "train"}


def joins_splits(name: str) -> bool:
    """As `trainval.txt` does."""
    return "trainval" in name.casefold() or bool(_DOUBLE.search(name))


def split_of_list(name: str) -> Split | None:
    """By the words of a file's name, as in `2007_test.txt`. `train_test_split.txt` is no one split's."""
    stem = posixpath.splitext(posixpath.basename(name))[0]
    named = set(_splits_in(stem))
    return split_of_folder(stem) or (named.pop() if len(named) == 1 else None)


def _splits_in(name: str) -> list[Split]:
    words = (word.casefold().removesuffix("set") for word in _WORD.findall(_DOUBLE.sub(r"\1\2", name)))
    return [_WORDS[word] for word in words if word in _WORDS]


def twin_splits(folders: Iterable[str]) -> dict[str, Split]:
    """`test_night` is a split where there is a `train_night`. The keys are paths, as the `folders` are."""
    paths = {"/".join(parts[:end]) for parts in (one.split("/") for one in folders) for end in range(1, len(parts) + 1)}
    known = set(map(str.casefold, paths))
    splits = _by_plain_word(paths) | splits_by_name(paths) | _by_short_name(paths)
    for path in paths:
        above, slash, name = path.casefold().rpartition("/")
        for found in _HELD_OUT_WORD.finditer(name):
            twins = (
                f"{above}{slash}{name[: found.start()]}{word}{name[found.end() :]}" for word in ("train", "training")
            )
            if known.intersection(twins):
                splits[path] = _WORDS[found[0]]
    return splits


def _by_plain_word(paths: Collection[str]) -> dict[str, Split]:
    """`cards_test` and `validation batch` are splits beside any folder that is none."""
    splits = {}
    for path in paths:
        words = [word.casefold() for word in _WORD.findall(posixpath.basename(path))]
        if said := [word for word in words[-1:] if word in _LAST_WORDS] or [word for word in words if word in _PLAIN]:
            splits[path] = _WORDS[said[0]]
    beside = {posixpath.dirname(path) for path in paths if path not in splits}
    return {path: split for path, split in splits.items() if posixpath.dirname(path) in beside}


def _by_short_name(paths: Collection[str]) -> dict[str, Split]:
    """`ts` is a split beside `tr`, and `DUTS-TE` beside `DUTS-TR`."""
    last_words = {path: re.split("[/ _-]", path.casefold())[-1] for path in paths}
    return _beside_training({path: _SHORT[word] for path, word in last_words.items() if word in _SHORT})


def splits_by_folder(files: Collection[str]) -> dict[str, Split]:
    """Of those whose folders give one, by their own names or their twins'."""
    twins = twin_splits(set(map(posixpath.dirname, files)))
    splits = {}
    for name in files:
        above = map(str, PurePosixPath(name).parents) if twins else ()
        if split := strictest([split_of_path(name), *map(twins.get, above)]):
            splits[name] = split
    return splits


def splits_by_name(paths: Iterable[str]) -> dict[str, Split]:
    """Where one name in a folder has the word `train`, another's `val` or `test` means that split."""
    return _beside_training({path: split for path in paths if (split := split_of_stem(posixpath.basename(path)))})


def marked_held_out(paths: Collection[str]) -> dict[str, Split]:
    """`test_107` and `img107_val` are held out, where most photos have no such mark."""
    marks = ((path, _MARKED.fullmatch(posixpath.basename(path))) for path in paths)
    splits = {path: _WORDS[(found[1] or found[2]).casefold()] for path, found in marks if found}
    return splits if 2 * len(splits) < len(paths) else {}


def _beside_training(named: Mapping[str, Split]) -> dict[str, Split]:
    folders = {posixpath.dirname(path) for path, split in named.items() if split == "train"}
    return {path: split for path, split in named.items() if split != "train" and posixpath.dirname(path) in folders}


def strictest(splits: Iterable[Split | None]) -> Split | None:
    """What is held out anywhere is held out."""
    found = set(splits)
    order: tuple[Split, ...] = ("validation", "test", "train")
    return next((split for split in order if split in found), None)


def settle(members: Mapping[Split, Iterable[str]], *, quiet: bool = False) -> tuple[dict[str, Split], list[str]]:
    """Each member's split, and notes. A split that has all the training photos holds nothing out: it only repeats.

    It is `quiet` about those that are in training and in another.
    """
    training = dict.fromkeys(members.get("train", ()))
    splits: dict[str, Split] = dict.fromkeys(training, "train")
    notes = []
    for split in ("test", "validation"):
        held = dict.fromkeys(members.get(split, ()))
        if training and training.keys() <= held.keys():
            notes.append(f"The {split} split has all the training photos, so they count as training photos.")
            held = {name: None for name in held if name not in training}
        if both := 0 if quiet else len(held.keys() & training.keys()):
            notes.append(f"{both:,} of the {split} photos are listed for training too. Take them off that list.")
        splits |= dict.fromkeys(held, split)
    return splits, notes
