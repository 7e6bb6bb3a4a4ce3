"""A YOLO `data.yaml` and the lists that it names, with paths that lead to the copy wherever that is moved."""

import json
import os
import posixpath
from pathlib import Path

import yaml

from segmill.engine.errors import SegmillError
from segmill.engine.io.files import plain
from segmill.engine.sources.yolo_config import Config, locate_entry, split_keys
from segmill.exporters.exporting.format import Documents
from segmill.exporters.extending.lists import read_exactly, with_lines
from segmill.exporters.extending.target import Target

Paths = str | list[str]


class DataYaml:
    def __init__(self, target: Target, config: Config) -> None:
        self._target = target
        self._config = config
        file = plain(config.file)
        self._name = target.name_of(file) if file.is_relative_to(target.root) else file.name
        self._photos = frozenset(entry.file for entry in target.dataset.photos if entry.file)
        places = [(split, locate_entry(config, entry, target.root)) for split, entry in config.entries]
        self._places = [(split, place) for split, place in places if place]
        # Where `val` repeats the training photos, whatever is put beside them would be scored too.
        repeating = [place for split, place in self._places if split != "train" and self._has_example(place)]
        self.own_folder = target.prefix.rstrip("-") if repeating or self._shares_folders() else ""
        self.notes = []
        if target.root in repeating:
            self.own_folder = ""
            self.notes.append(f"{file.name} validates on the whole folder, and so on the new images too.")
        self._edited()  # a file that can't be edited is refused before any work is done

    def documents(self, new_photos: list[str]) -> Documents:
        changed: Documents = {self._name: [os.fsencode(self._edited())]}
        lists = dict.fromkeys(place for _, place in self._places if not place.is_dir())
        training = (place for split, place in self._places if split == "train" and self._has_example(place))
        extended = None if self.own_folder else next(training, None)
        for place in lists:
            name = self._target.name_of(place)
            text = "".join(self._moved(name, line) for line in read_exactly(place).splitlines(keepends=True))
            more = [self._line(name, photo) for photo in new_photos] if place == extended else []
            changed[name] = [os.fsencode(with_lines(text, more))]
        return changed

    def _shares_folders(self) -> bool:
        """Whether another YAML file may deal out the same folders otherwise, as the next fold's does."""
        folders = [place for split, place in self._places if split == "train" and place.is_dir()]
        variants = list(self._config.file.parent.glob("*.y*ml"))
        return len(folders) > 1 and len(variants) > 1 and self._target.root not in folders

    def _has_example(self, place: Path) -> bool:
        target = self._target
        if place.is_dir():
            return (target.root / target.photo).is_relative_to(place)
        name = target.name_of(place)
        return target.photo in (self._photo_in(name, line) for line in read_exactly(place).splitlines())

    def _photo_in(self, name: str, line: str) -> str:
        """The photo that has the longest end of a line's path, unless that is another file's."""
        path = line.strip('\ufeff" \t\r\n').replace("\\", "/")
        root = self._target.root
        if path.startswith("/") and not path.startswith((f"{root}/", f"{root.resolve()}/")) and Path(path).is_file():
            return ""
        parts = [part for part in path.split("/") if part not in ("", ".", "..")]
        ends = ("/".join(parts[start:]) for start in range(len(parts)))
        candidates = (posixpath.join(base, end) for end in ends for base in (posixpath.dirname(name), ""))
        return next((candidate for candidate in candidates if candidate in self._photos), "")

    def _moved(self, name: str, line: str) -> str:
        photo = self._photo_in(name, line)
        return self._line(name, photo) + line[len(line.rstrip("\r\n")) :] if photo else line

    def _line(self, name: str, photo: str) -> str:
        """Ultralytics takes `./` for the list's folder, and any other relative path from where it is run."""
        path = posixpath.relpath(f"/{photo}", posixpath.dirname(f"/{name}"))
        return str(self._target.dest / photo) if path.startswith("../") else f"./{path}"

    def _path(self, entry: str) -> str:
        """What lies outside the dataset isn't copied, and stays where it is."""
        root = self._target.root
        written = entry.replace("\\", "/")
        if written not in (own for _, own in self._config.entries):
            return entry
        if place := locate_entry(self._config, written, root):
            path = self._relative(self._target.name_of(place))
            return entry if posixpath.normpath(entry) == path else path
        return str(locate_entry(self._config, written, Path(root.anchor)) or entry)

    def _relative(self, name: str) -> str:
        return posixpath.relpath(f"/{name}", posixpath.dirname(f"/{self._name}"))

    def _wanted(self, key: str, value: Paths) -> Paths:
        if key == "path":
            return ""  # the file's own folder
        if not split_keys([key]):
            return value
        paths = list(map(self._path, [value] if isinstance(value, str) else value))
        if key == "train" and self.own_folder:
            return [*paths, self._relative(f"{self.own_folder}/images")]
        return paths[0] if isinstance(value, str) else paths

    def _edited(self) -> str:
        """Only values that must change are replaced, so comments and all other keys stay as they are."""
        file = self._config.file
        text = read_exactly(file)
        content = yaml.load(text, yaml.BaseLoader)  # it makes only strings, lists and dicts
        wanted = {key: self._wanted(key, value) for key, value in content.items()}
        for key, node in reversed(yaml.compose(text, yaml.BaseLoader).value):
            if wanted[key.value] != content[key.value]:
                last = node.value[-1] if isinstance(node, yaml.SequenceNode) and not node.flow_style else node
                value = json.dumps(wanted[key.value], ensure_ascii=False)
                text = f"{text[: key.end_mark.index]}: {value}{text[last.end_mark.index :]}"
        try:
            if yaml.load(text, yaml.BaseLoader) == wanted:
                return text
        except yaml.YAMLError:
            pass
        raise SegmillError(f"The paths in {file} can't be changed to the copy's. Write them plainly, with no anchors.")
