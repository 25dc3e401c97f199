# ---
# jupyter:
#   jupytext:
#     text_representation: {extension: .py, format_name: percent}
#   kernelspec: {display_name: Python 3, language: python, name: python3}
# ---

# %% [markdown]
# # The figure of WOTAN
#
# After Suri, Mikuni and Nachman, *Weakly-supervised Optimal Transport Attention-based Noise
# Mitigation*: a 500 GeV scalar under 140 pileup collisions. At the small size the three trained
# recipes have barely begun to learn.

# %%
from pathlib import Path

import awkward as ak
import matplotlib.pyplot as plt
import numpy as np

import unsmear

FULL = False  # True for the full size

folder = Path("runs/wotan")


def simulate(name, events, pileup, seed):
    options = {"detector": "ideal-particles", "pool_size": 6000 if FULL else 400, "overwrite": True}
    path = folder / f"{name}.root"
    n = events if FULL else events // 25
    return unsmear.generate("scalar", n, path, pileup=pileup, seed=seed, **options).path


noisy, twin = simulate("noisy", 1500, 140, seed=12), simulate("twin", 1500, 0, seed=12)
clean, test = simulate("clean", 2700, 0, seed=11), simulate("test", 1200, 140, seed=14)

# %% [markdown]
# TOTAL needs the same hard events with and without pileup, which one seed gives. The others train
# on unrelated samples. The shipped model, of the default recipe, has seen only dijets.

# %%
for recipe in ("total", "total-shuffled", "paper"):
    model = unsmear.pileup_train(
        noisy=noisy,
        clean=twin if recipe == "total" else clean,
        output=folder / f"{recipe}.safetensors",
        recipe=recipe,
        steps=None if FULL else 60,
        overwrite=True,
    )
    unsmear.pileup_apply(test, model=model.path, tag=recipe, overwrite=True)
unsmear.pileup_apply(test, overwrite=True)
for method in ("puppi", "softkiller"):
    unsmear.pileup_apply(test, method=method, overwrite=True)

# %% [markdown]
# Top: pT and mass of the leading jet. Bottom: those of the jet that matches the leading truth jet,
# over the truth's. A good method gives a narrow peak at 1, and the legend has its interquartile
# range over its median.

# %%
METHODS = {
    "puppi": ("PUPPI", "#009E73", "-"),
    "softkiller": ("SoftKiller", "#E69F00", "-"),
    "total": ("TOTAL", "#000000", "-"),
    "total-shuffled": ("Shuffled", "#000000", ":"),
    "paper": ("WOTAN, paper", "#CC79A7", "--"),
    "wotan": ("WOTAN, default", "#CC79A7", "-"),
}
PANELS = {
    "pt": (r"$p_\mathrm{T}$", (50, 400), (0.8, 1.2)),
    "mass": ("mass", (0, 60), (0.2, 1.8)),
}
events = unsmear.load(test, fields=["GenJet"])
events = events[ak.fill_none(abs(ak.firsts(events.GenJet).eta) < 2.5, False)]
truth = events.GenJet[:, 0]

with unsmear.plot.style():
    figure, axes = plt.subplots(2, 2, figsize=(16, 13), layout="constrained")
    for (spectrum, response), (field, (name, *spans)) in zip(axes.T, PANELS.items(), strict=True):
        edges, around_one = (np.linspace(*span, 41 if FULL else 16) for span in spans)
        spectrum.hist(truth[field], edges, color="#DDDDDD", label="Truth")
        for tag, (label, colour, dashes) in METHODS.items():
            jets = events[tag].CleanJet
            look = {"histtype": "step", "color": colour, "linestyle": dashes, "linewidth": 2}
            spectrum.hist(ak.drop_none(ak.firsts(jets[field])), edges, label=label, **look)
            ratio = ak.ravel((jets[field] / truth[field])[jets.deltaR(truth) < 0.2]).to_numpy()
            low, median, high = np.percentile(ratio, [25, 50, 75])
            response.hist(ratio, around_one, label=f"{label}: {(high - low) / median:.1%}", **look)
        spectrum.set(xlabel=f"Leading jet {name} [GeV]", ylabel="Events / bin", xlim=spans[0])
        response.set(xlabel=f"Leading jet {name} / truth", ylabel="Events / bin", xlim=spans[1])
        for panel in (spectrum, response):
            panel.set_ylim(0, 1.45 * panel.get_ylim()[1])
            panel.legend(ncols=2, loc="upper right")
    plt.show()
