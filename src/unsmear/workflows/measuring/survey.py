"""The pass over a whole data set that comes before any unfolding."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from operator import add

from unsmear.unfold import context
from unsmear.unfold.bootstrap import replica_sums
from unsmear.unfold.context import Context
from unsmear.unfold.sums import Sums
from unsmear.workflows.inputs.jets import JetInput
from unsmear.workflows.running.parallel import Pool


@dataclass(frozen=True)
class Survey:
    """The context, and the sums of each bootstrap replica."""

    context: Context
    replicas: list[Sums]


def survey(
    files: Sequence[JetInput], pool: Pool, chunk_size: int | None, n_replicas: int = 0
) -> Survey:
    parts = [part for file in files for part in file.split(chunk_size)]
    waiting: list[Context] = []
    replicas: list[Sums] = []
    for found in pool.map(partial(_survey, n_replicas), parts, len(parts), threads=True):
        waiting.append(found.context.trimmed_for(waiting[0]) if waiting else found.context)
        replicas = list(map(add, replicas, found.replicas)) or found.replicas
        if (
            len(waiting) > 200
            or sum(c.excerpt.jets.size for c in waiting) > 1.2 * context.EXCERPT_JETS
        ):
            waiting = [Context.merged(waiting)]
    return Survey(Context.merged(waiting), replicas)


def _survey(n_replicas: int, part: JetInput) -> Survey:
    data = part.observed(part.read())
    return Survey(Context.of(data), replica_sums(data, n_replicas))
