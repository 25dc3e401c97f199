# ---
# jupyter:
#   jupytext:
#     text_representation: {extension: .py, format_name: percent}
#   kernelspec: {display_name: Python 3, language: python, name: python3}
# ---

# %% [markdown]
# # Quick start
#
# Top pairs from Pythia go through a smearing detector, and the shipped model unfolds their jets.

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import unsmear

FULL = False  # True for the full size

folder = Path("runs/quick_start")
size = 30_000 if FULL else 1000
sample = unsmear.generate("ttbar", size, folder / "ttbar.root", seed=1, overwrite=True).path
print(unsmear.unfold_apply(sample, overwrite=True))

# %% [markdown]
# The friend tree has one unfolded jet for each detector jet. `load` joins the two files.

# %%
events = unsmear.load(sample)
print("detector", events.Jet.pt[0], "\nunfolded", events.unfolded.UnfoldedJet.pt[0])

# %% [markdown]
# `histogram` gives a spectrum with its covariance, and says which uncertainties that holds.

# %%
pt = unsmear.histogram(sample, "pt", np.geomspace(30, 400, 13))
print(pt)

# %% [markdown]
# Left: this detector sees about 65% of a jet's pT, and unfolding restores the truth spectrum.
# Right: the uncertainties, each as a share of its bin.

# %%
with unsmear.plot.style():
    figure, (left, right) = plt.subplots(1, 2, figsize=(15, 7), layout="constrained")
    unsmear.plot.spectrum(pt, left)
    unsmear.plot.uncertainties(pt, right)
    plt.show()
