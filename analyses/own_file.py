# ---
# jupyter:
#   jupytext:
#     text_representation: {extension: .py, format_name: percent}
#   kernelspec: {display_name: Python 3, language: python, name: python3}
# ---

# %% [markdown]
# # Your own file, from `inspect` to HEPData
#
# The first cell stands in for your experiment: it writes simulation and data as ntuples in MeV,
# with branch names that unsmear does not know.

# %%
from pathlib import Path

import awkward as ak
import matplotlib.pyplot as plt
import numpy as np
import uproot

import unsmear

FULL = False  # True for the full size

folder, size = Path("runs/own_file"), 30_000 if FULL else 800


def ntuple(name, seed, collections):
    made = unsmear.generate("dijet", size, folder / "pythia.root", seed=seed, overwrite=True)
    events = unsmear.load(made.path)
    branches = {
        f"{theirs}_{field}": getattr(events[ours], field) * (1000 if field in ("pt", "E") else 1)
        for ours, theirs in collections.items()
        for field in ("pt", "eta", "phi", "E")
    }
    with uproot.recreate(folder / name) as file:
        file.mktree("nominal", {key: array.type.content for key, array in branches.items()})
        file["nominal"].extend(branches)
    return folder / name


simulation = ntuple("simulation.root", 1, {"Jet": "jet", "GenJet": "truth_jet"})
data = ntuple("data.root", 2, {"Jet": "jet"})

# %% [markdown]
# `inspect` drafts a layout. Check it, and add your selection: here, a trigger.

# %%
print(unsmear.inspect(simulation))

# %%
layout = {
    "tree": "nominal",
    "unit": "MeV",
    "cuts": {"trigger": "max(jet_pt) > 30e3"},
    **{
        ours: {key: f"{theirs}_{key}" for key in ("pt", "eta", "phi")} | {"energy": f"{theirs}_E"}
        for ours, theirs in (("Jet", "jet"), ("GenJet", "truth_jet"))
    },
}

# %% [markdown]
# Train, with an ensemble for the statistics of the simulation. Then unfold the data, with a shift
# of the jet energy scale, and store every variation so that any observable can be binned later.

# %%
shared = {"layout": layout, "overwrite": True}
training = {"ensemble": 5} if FULL else {"ensemble": 2, "steps": 60, "dedicated": True}
model = unsmear.unfold_train(simulation, folder / "model.safetensors", **training, **shared)
print(model)
varied = {"variations": True, "systematic": ["jes=scale:0.02"], "replicas": 50 if FULL else 10}
print(unsmear.unfold_apply(data, model=model.path, **varied, **shared))

# %% [markdown]
# An observable is a function of each event's fiducial jets, hardest first. The jet mass is
# corrected for fakes and misses. The dijet mass belongs to the event, so it is not, and its plot
# says so. The third panel shows how the bins of the jet mass are correlated.


# %%
def dijet_mass(jets):
    jets = ak.pad_none(jets, 2)
    return (jets[:, 0] + jets[:, 1]).mass


options = {"layout": layout, "luminosity": "0.01/pb+-2%"}
mass = unsmear.histogram(data, "mass", np.linspace(0, 36, 10), **options)
pair = unsmear.histogram(
    data, dijet_mass, np.linspace(100, 700, 9), label="Dijet mass [GeV]", **options
)
with unsmear.plot.style():
    figure, axes = plt.subplots(1, 3, figsize=(22, 7.5), layout="constrained")
    unsmear.plot.spectrum(mass, axes[0])
    unsmear.plot.spectrum(pair, axes[1])
    unsmear.plot.correlations(mass, axes[2])
    plt.show()

# %% [markdown]
# Upload `submission.tar.gz` to HEPData. `histograms.root` has the same numbers for ROOT.

# %%
print(unsmear.export_histograms({"jet_mass": mass, "dijet_mass": pair}, folder, overwrite=True))
