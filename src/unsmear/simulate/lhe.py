"""Les Houches files, cut into blocks that workers shower independently."""

import gzip
from collections.abc import Iterator
from pathlib import Path

from unsmear.errors import UnsmearError


def is_lhe(process: str | Path) -> bool:
    return str(process).lower().endswith((".lhe", ".lhef", ".lhe.gz"))


def split(path: Path, n_events: int, block: int) -> Iterator[tuple[int, str]]:
    """The first `n_events` events as whole LHE documents of `block` events, with their sizes."""
    pieces = _pieces(path)
    header = next(pieces, "")
    if "<init" not in header:
        raise UnsmearError(f"{path} is no LHE file with events: <init> or <event> is missing.")
    for start in range(0, n_events, block):
        size = min(block, n_events - start)
        events = [event for _, event in zip(range(size), pieces, strict=False)]
        if len(events) < size:
            found = start + len(events)
            raise UnsmearError(f"{path} holds {found} whole events. Use -n {found} or fewer.")
        yield size, header + "".join(events) + "</LesHouchesEvents>\n"


def _pieces(path: Path) -> Iterator[str]:
    """The header, then each event."""
    lines: list[str] = []
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
            for line in file:
                lines.append(line)
                if line.lstrip().startswith(("</init>", "</event>")):
                    yield "".join(lines)
                    lines = []
    except (OSError, EOFError) as error:
        raise UnsmearError(f"Cannot read {path}: {error}.") from error
