"""Small files written with plain uproot, as a user's own would be."""

import awkward as ak
import numpy as np
import uproot


def write(path, branches, tree="Events"):
    arrays = {name: ak.Array(values) for name, values in branches.items()}
    with uproot.recreate(path) as file:
        file.mktree(tree, {name: array.type.content for name, array in arrays.items()})
        if len(next(iter(arrays.values()))):
            file[tree].extend(arrays)
    return path


def read(path, tree="Events"):
    with uproot.open(path) as file:
        arrays = file[tree].arrays()
    return {name: arrays[name] for name in arrays.fields if not name.startswith("n")}


def flat(array):
    return ak.to_numpy(ak.flatten(array, axis=None))


def jets(name, counts, pt, eta, phi, mass):
    columns = {"pt": pt, "eta": eta, "phi": phi, "mass": mass}
    return {f"{name}_{k}": ak.unflatten(np.float32(v), counts) for k, v in columns.items()}


def smeared_events(n, seed, log_pt=None):
    """One jet an event; the detector sees 80% of its pT, with a resolution of 15%."""
    rng = np.random.default_rng(seed)
    pt = np.exp(rng.normal(4.5, 0.45, n) if log_pt is None else log_pt)
    eta, phi = rng.uniform(-2, 2, n), rng.uniform(-3, 3, n)
    mass, noise, ones = pt * rng.lognormal(-2, 0.3, n), rng.normal(size=(4, n)), np.ones(n, int)
    seen = (
        0.8 * pt * np.exp(0.15 * noise[0]),
        eta + 0.02 * noise[1],
        phi + 0.02 * noise[2],
        mass * np.exp(0.2 * noise[3]),
    )
    return jets("GenJet", ones, pt, eta, phi, mass) | jets("Jet", ones, *seen)
