# ---
# jupyter:
#   jupytext:
#     text_representation: {extension: .py, format_name: percent}
#   kernelspec: {display_name: Python 3, language: python, name: python3}
# ---

# %% [markdown]
# # Pileup removal, then unfolding
#
# The weighter removes most of the pileup. An unfolder, trained on the cleaned jets of simulation,
# corrects what is left: the resolution, the remaining bias, and fake jets.

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import unsmear

FULL = False  # True for the full size

folder, size = Path("runs/chain"), 3000 if FULL else 100
options = {"pileup": 140, "detector": "ideal-particles", "pool_size": 6000 if FULL else 400}
simulation, data = (
    unsmear.generate(
        "scalar", size, folder / f"{seed}.root", seed=seed, overwrite=True, **options
    ).path
    for seed in (1, 2)
)
print(unsmear.pileup_apply([simulation, data], overwrite=True))

# %% [markdown]
# `jets="wotan"` takes `CleanJet` and `CleanMET` from that friend, in training and in unfolding.

# %%
training = {} if FULL else {"steps": 100, "dedicated": True}
model = unsmear.unfold_train(
    simulation, folder / "model.safetensors", jets="wotan", overwrite=True, **training
)
print(unsmear.unfold_apply(data, model=model.path, jets="wotan", overwrite=True))

# %% [markdown]
# The jet mass at each stage. Pileup makes jets several times heavier, and adds many of its own.
# *Detector* is the unfolder's input, which here is the cleaned jets.

# %%
edges = np.linspace(0, 60, 21 if FULL else 9)
mass = unsmear.histogram(data, "mass", edges)
raw = unsmear.load(data, fields=["Jet"], tags=[]).Jet
counts = np.histogram(np.ravel(raw.mass[(raw.pt > 30) & (abs(raw.eta) < 2.5)]), edges)[0]

with unsmear.plot.style():
    figure, (left, right) = plt.subplots(1, 2, figsize=(16, 7), layout="constrained")
    left.stairs(counts / np.diff(edges), edges, color="black", label="With pileup")
    unsmear.plot.spectrum(mass, left)
    unsmear.plot.ratio(mass, right)
    plt.show()
