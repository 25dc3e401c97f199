"""The type and title of every branch that unsmear writes."""

import numpy as np

# By a branch's full name, or else by what follows its last underscore. Other branches are float32.
_TYPES: dict[str, type] = {
    "run": np.uint32,
    "luminosityBlock": np.uint32,
    "event": np.uint64,
    "parentHash": np.uint64,
    "genEventCount": np.int64,
    "genEventSumw": np.float64,
    "genEventSumw2": np.float64,
    "crossSection": np.float64,
    **dict.fromkeys(["genJetIdx", "charge", "vertex", "pdgId", "status", "npvs", "nPU"], np.int32),
}
_OBJECTS = {
    "Jet": "detector jets",
    "GenJet": "truth jets, without invisible particles and prompt leptons",
    "UnfoldedJet": "unfolded jets, one for each input jet",
    "CleanJet": "jets of the weighted particles",
    "PFCands": "detector particles",
    "GenCands": "truth particles of the hard collision",
    "Cand": "input particles",
    "MET": "missing transverse momentum",
    "GenMET": "truth missing transverse momentum",
    "CleanMET": "missing transverse momentum of the weighted particles",
}
_FIELDS = {
    "pt": "transverse momentum in GeV",
    "eta": "pseudorapidity",
    "phi": "azimuth in radians",
    "mass": "mass in GeV",
    "energy": "sampled energy in GeV",
    **{axis: f"sampled {axis} in GeV" for axis in ("px", "py", "pz")},
    "charge": "charge",
    "pdgId": "PDG code",
}
_TITLES = {
    "run": "run number (the seed, in a generated sample)",
    "luminosityBlock": "luminosity block",
    "event": "event number",
    "genWeight": "generator weight",
    "parentHash": "checksum of the input values that this entry was made from",
    "Jet_genJetIdx": "index of the matched GenJet, or -1",
    "PFCands_vertex": "0 leading vertex, above 0 pileup, -1 unknown",
    "PFCands_pdgId": "as reconstructed: 22 photon, 130 neutral hadron, 211, 11 or 13 track",
    "PFCands_hardFraction": "truth: share of the energy that came from the hard collision",
    "PV_npvs": "number of reconstructed vertices",
    "Pileup_nPU": "truth: number of pileup collisions",
    "UnfoldedJet_weight": "correction for fakes and misses: multiply by the event weight",
    "UnfoldedJet_status": "0 unfolded, 1 unfolded beyond the training range, 2 not unfolded",
    "Cand_weight": "share of the particle that is kept, from 0 to 1",
    "genEventCount": "number of events",
    "genEventSumw": "sum of genWeight",
    "genEventSumw2": "sum of genWeight squared",
    "crossSection": "cross section in pb: never add it over rows",
    "json": "format version, program version and settings, as JSON",
}


def branch_type(name: str) -> type:
    return _TYPES.get(name.rpartition("_")[2], np.float32)


def branch_title(name: str) -> str:
    if name in _TITLES:
        return _TITLES[name]
    if "_" not in name:
        return f"number of {_OBJECTS[name.removeprefix('n')]}"
    objects, *variation, field = name.split("_")
    if variation:
        what = "factor for the event weight" if objects == "UnfoldedEvent" else None
        return f"variation {'_'.join(variation)}: {what or branch_title(f'{objects}_{field}')}"
    return f"{_OBJECTS[objects]}: {_FIELDS[field]}"
