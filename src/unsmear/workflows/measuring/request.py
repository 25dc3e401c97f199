"""The options that `report`, `export` and `histogram` share."""

from collections.abc import Sequence
from dataclasses import dataclass

from unsmear.physics.observables import Region
from unsmear.results.measurement import Amount
from unsmear.workflows import options
from unsmear.workflows.inputs.amounts import parse_luminosity
from unsmear.workflows.running.parallel import Pool


@dataclass(frozen=True)
class Request:
    region: Region
    luminosity: Amount | None
    systematic: Sequence[str]
    replicas: int | None
    pool: Pool
    device: str
    chunk_size: int | None

    @classmethod
    def of(
        cls,
        fiducial: tuple[float, float],
        luminosity: options.Luminosity,
        systematic: Sequence[str],
        replicas: int | None,
        pool: Pool,
        device: str,
        chunk_size: int | None,
    ) -> "Request":
        options.check_common(chunk_size=chunk_size)
        options.check_range("--min-pt", fiducial[0], 1, 5000)
        options.check_range("--max-eta", fiducial[1], 0.01, 10)
        amount = parse_luminosity(luminosity)
        return cls(Region(*fiducial), amount, systematic, replicas, pool, device, chunk_size)
