"""Pythia, run in blocks of events that do not depend on which worker makes them."""

import ctypes
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import pythia8mc

from unsmear.errors import UnsmearError
from unsmear.physics.ragged import Array, Ragged
from unsmear.simulate.settings import Setting, check
from unsmear.simulate.truth import final_state

MAX_SEED = 900_000_000  # Pythia's own limit
_QUIET = ("Print:quiet = on", "Print:errors = on", "Beams:eCM = 13000")


@dataclass(frozen=True)
class Block:
    """Collisions, and what they add to the estimate of the cross section."""

    particles: Ragged  # see `truth.final_state`
    weights: Array
    # One row a subprocess: trials, selected, accepted, and the sum of trial cross sections in pb.
    tally: dict[int, Array]


def cross_section(tallies: Sequence[dict[int, Array]]) -> float:
    """Pythia's own estimate in pb, had one instance made all the blocks."""
    total = 0.0
    for code in sorted({code for tally in tallies for code in tally}):
        tried, selected, accepted, summed = np.sum([t[code] for t in tallies if code in t], axis=0)
        total += summed / tried * accepted / selected if selected else 0.0
    return float(total)


@contextmanager
def _captured_output() -> Iterator[list[str]]:
    """Collect what C++ prints; the list is filled on leaving."""
    lines: list[str] = []
    sys.stdout.flush()
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        terminal = os.dup(1)
        os.dup2(log.fileno(), 1)
        try:
            yield lines
        finally:
            ctypes.CDLL(None).fflush(None)
            os.dup2(terminal, 1)
            os.close(terminal)
            log.seek(0)
            lines += [" ".join(line.split()).rstrip(":") for line in log if line.strip()]


def _errors(lines: list[str]) -> str:
    return "; ".join([line for line in lines if "error" in line.lower() or "Abort" in line][:3])


def configure(settings: Sequence[Setting]) -> Any:
    """A Pythia that has read `settings` but is not initialised."""
    pythia = pythia8mc.Pythia("", False)
    for line in _QUIET:
        pythia.readString(line)
    for setting in settings:
        check(setting, pythia)
        with _captured_output() as lines:
            accepted = pythia.readString(str(setting))
        if not accepted:
            raise UnsmearError(f"{setting.origin}: cannot set '{setting}' ({_errors(lines)}).")
    return pythia


class Generator:
    """One initialised Pythia.

    Initialisation draws random numbers, so every worker does it with one fixed seed and then
    seeds each block afresh.
    """

    def __init__(self, settings: Sequence[Setting], lhe: Path | None) -> None:
        self._pythia = configure(settings)
        self._pythia.readString("Random:setSeed = on")
        self._pythia.readString("Random:seed = 1")
        # A maximum that grows during the run would tie each block to those before it.
        self._pythia.readString("PhaseSpace:increaseMaximum = off")
        self._initialise(lhe)
        self._pythia.readString("Beams:newLHEFsameInit = on")

    @property
    def beams(self) -> tuple[Setting, ...]:
        """Settings that give another Pythia the same beams."""
        info = self._pythia.infoPython()
        values = {"idA": info.idA(), "idB": info.idB(), "eCM": round(info.eCM(), 3)}
        return tuple(Setting(f"Beams:{k}", str(v), "the beams") for k, v in values.items())

    def run(self, n_events: int, seed: int, lhe: Path | None = None) -> Block:
        """`n_events` collisions; with `lhe`, those of that file's events that Pythia accepts."""
        if lhe:
            self._initialise(lhe)
        self._pythia.rndm.init(seed)
        before = self._tally()
        with _captured_output() as lines:
            batch = self._pythia.nextBatch(n_events)
            for _ in range(0 if lhe else 20):  # a failed event is skipped, so make up for it
                if len(batch) < n_events:
                    batch = ak.concatenate([batch, self._pythia.nextBatch(n_events - len(batch))])
        if len(batch) < n_events and not lhe:
            raise UnsmearError(f"Pythia fails on most events ({_errors(lines)}).")
        tally = {code: row - before.get(code, 0) for code, row in self._tally().items()}
        weights = ak.to_numpy(batch.info.weights[:, 0])
        return Block(final_state(batch.prt, self._pythia.particleData), weights, tally)

    def _initialise(self, lhe: Path | None) -> None:
        if lhe:
            self._pythia.readString("Beams:frameType = 4")
            self._pythia.settings.word("Beams:LHEF", str(lhe))
        with _captured_output() as lines:
            started = self._pythia.init()
        if not started:
            raise UnsmearError(f"Pythia cannot start ({_errors(lines)}). Check the settings.")

    def _tally(self) -> dict[int, Array]:
        info, rows = self._pythia.infoPython(), {}
        for code in info.codesHard():
            tried, selected, accepted = (
                info.nTried(code),
                info.nSelected(code),
                info.nAccepted(code),
            )
            summed = 1e9 * info.sigmaGen(code) * tried * selected / max(accepted, 1)
            rows[code] = np.array([tried, selected, accepted, summed])
        return rows


_RUNNING: dict[tuple[str, tuple[Setting, ...]], Generator] = {}


def generator(job: str, settings: tuple[Setting, ...], lhe: Path | None = None) -> Generator:
    """This process's Pythia for `job`, started on first use; earlier ones are dropped."""
    if (job, settings) not in _RUNNING:
        _RUNNING.clear()
        _RUNNING[job, settings] = Generator(settings, lhe)
    return _RUNNING[job, settings]
