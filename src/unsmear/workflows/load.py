"""Events as awkward arrays with `vector` behaviour, joined to their friends."""

from collections.abc import Iterator, Sequence

import awkward as ak
import vector.backends.awkward

from unsmear.errors import UnsmearError, suggestion
from unsmear.io.friends import find_friends, joined_chunks
from unsmear.io.layout import IDENTITY
from unsmear.io.source import Source
from unsmear.physics.ragged import Events, Ragged
from unsmear.workflows import options
from unsmear.workflows.inputs.opening import open_inputs

_VECTORS = vector.backends.awkward.behavior
_CARTESIAN = {name: f"sampled_{name}" for name in ("px", "py", "pz", "energy")}


def iterate(
    files: options.Files,
    *,
    fields: Sequence[str] | None = None,
    tags: Sequence[str] | None = None,
    mix: options.Mix = None,
    layout: options.LayoutName = None,
    friends: options.FriendsFolder = None,
    chunk_size: options.ChunkSize = None,
) -> Iterator[ak.Array]:
    """Chunks of whole events: `events.Jet.pt`, `events.MET.px`, `events.unfolded.UnfoldedJet`.

    Each friend is a field named by its tag, and is checked against its parent entry by entry.

    Args:
        files: Event files.
        fields: What to read of the parent, such as `["Jet", "genWeight"]`. Default: all.
        tags: The friends to join. Default: all that are found.
    """
    options.check_common(chunk_size=chunk_size)
    for source in open_inputs(files, layout, mix):
        found = find_friends(source, friends)
        wanted = _choose(source, "friend", tags, list(found))
        needed = [*wanted, *filter(None, (found[tag].provenance[0].get("jets") for tag in wanted))]
        available = list(dict.fromkeys(map(_field, source.names)))
        chosen = _choose(source, "field", fields, available)
        names = [name for name in source.names if _field(name) in chosen]
        joining = {tag: friend for tag, friend in found.items() if tag in needed}
        for events, joined in joined_chunks(source, names, joining, chunk_size):
            record = as_record({k: v for k, v in events.items() if _field(k) in (*chosen, "entry")})
            for tag in wanted:
                bookkeeping = (*IDENTITY, "entry", "parentHash")
                record[tag] = as_record(
                    {k: v for k, v in joined[tag].items() if k not in bookkeeping}
                )
            yield record


def load(
    files: options.Files,
    *,
    fields: Sequence[str] | None = None,
    tags: Sequence[str] | None = None,
    mix: options.Mix = None,
    layout: options.LayoutName = None,
    friends: options.FriendsFolder = None,
) -> ak.Array:
    """All chunks of `iterate` as one array, for samples that fit in memory."""
    chunks = list(iterate(files, fields=fields, tags=tags, mix=mix, layout=layout, friends=friends))
    if len({frozenset(chunk.fields) for chunk in chunks}) > 1:
        raise UnsmearError("The files differ in their fields or friends. Name `fields` and `tags`.")
    return ak.concatenate(chunks)


def _field(name: str) -> str:
    return name if name in ("PV_npvs", "Pileup_nPU") else name.partition("_")[0]


def _choose(source: Source, what: str, names: Sequence[str] | None, valid: list[str]) -> list[str]:
    chosen = valid if names is None else [names] if isinstance(names, str) else list(names)
    for name in chosen:
        if name not in valid:
            raise UnsmearError(f"{source} has no {what} {name!r}. {suggestion(name, valid)}")
    return chosen


def as_vectors(objects: Ragged) -> ak.Array:
    kind = "Momentum4D" if "pt" in objects.columns else None
    # `vector` takes one set of coordinates, so the paper recipe's second one is renamed.
    columns = {_CARTESIAN.get(k, k): v for k, v in objects.columns.items()}
    return ak.unflatten(ak.zip(columns, with_name=kind, behavior=_VECTORS), objects.counts)


def as_record(events: Events) -> ak.Array:
    fields = {}
    for name, values in events.items():
        if isinstance(values, Ragged):
            fields[name] = as_vectors(values)
        elif name.endswith("MET_pt"):
            pair = {"pt": values, "phi": events[f"{_field(name)}_phi"]}
            fields[_field(name)] = ak.zip(pair, with_name="Momentum2D")
        elif not name.endswith("MET_phi"):
            fields[name] = values
    return ak.zip(fields, depth_limit=1, behavior=_VECTORS)
