"""From what a user types to a list of files."""

import glob
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from unsmear.cards import read_text
from unsmear.errors import UnsmearError

_LIST_SUFFIXES = (".txt", ".list", ".lst")


@dataclass(frozen=True)
class Location:
    """A path or URL, and the tree if the user named one."""

    file: str
    tree: str | None = None

    def __str__(self) -> str:
        return self.file

    @property
    def is_url(self) -> bool:
        return bool(re.match(r"\w\w+://", self.file))

    @property
    def stem(self) -> str:
        return Path(urlsplit(self.file).path if self.is_url else self.file).name.removesuffix(
            ".root"
        )

    @property
    def absolute(self) -> "Location":
        return self if self.is_url else Location(str(Path(self.file).absolute()), self.tree)

    @property
    def canonical(self) -> "Location":
        """Equal for two spellings of one file."""
        return self if self.is_url else Location(str(Path(self.file).resolve()), self.tree)


def arguments(files: str | Path | Sequence[str | Path]) -> list[str]:
    return [str(files)] if isinstance(files, str | Path) else [str(file) for file in files]


def expand(argument: str, folder: Path = Path(), lists: bool = True) -> Iterator[Location]:
    """The files of one path, `file.root:Tree`, glob, folder, text list or URL.

    A relative entry of a list is looked up beside the list, then in the working directory.
    """
    named = re.fullmatch(r"(.*\.root):(.+)", argument)
    name, tree = named.groups() if named else (argument, None)
    if Location(name).is_url:
        yield Location(name, tree)
        return
    matches = _matches(name, folder) or _matches(name, Path())
    if not matches:
        raise UnsmearError(f"{name}: no such file. Check the path.")
    for path in matches:
        if lists and path.suffix.lower() in _LIST_SUFFIXES:
            for line in read_text(path).splitlines():
                if entry := re.sub(r"(^|\s)#.*", "", line).strip().strip("\"'"):
                    yield from expand(entry, path.parent, lists=False)
        else:
            yield Location(str(path), tree)


def _matches(name: str, folder: Path) -> list[Path]:
    path = folder / Path(name).expanduser()
    if path.is_dir():
        return sorted(path.glob("*.root"))
    if path.exists():
        return [path]
    found = glob.glob(str(Path(name).expanduser()), root_dir=folder, recursive=True)  # noqa: PTH207
    return sorted(folder / match for match in found)
