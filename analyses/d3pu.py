# ---
# jupyter:
#   jupytext:
#     text_representation: {extension: .py, format_name: percent}
#   kernelspec: {display_name: Python 3, language: python, name: python3}
# ---

# %% [markdown]
# # The figures and the table of D3PU
#
# After Pazos and others, *Denoising Diffusion Detector Probabilistic Unfolding in High-Energy
# Physics*. The generalised unfolder is the shipped model. A dedicated one knows a single process.

# %%
from pathlib import Path

import awkward as ak
import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import wasserstein_distance

import unsmear

FULL = False  # True for the full size

folder, size = Path("runs/d3pu"), 20_000 if FULL else 500
KNOWN = ("ttbar", "wjets", "leptoquark")


def simulate(process, seed):
    path = unsmear.generate(process, size, folder / f"{seed}.root", seed=seed, overwrite=True).path
    return unsmear.load(path, fields=["Jet", "GenJet", "MET", "genWeight"])


tests = {process: simulate(process, 1 + i) for i, process in enumerate([*KNOWN, "graviton"])}
generalised = unsmear.UnfoldingModel.load("atlas-jets")
dedicated = {
    process: unsmear.UnfoldingModel.train(
        simulate(process, 11 + i), dedicated=True, steps=None if FULL else 100
    )
    for i, process in enumerate(KNOWN)
}

# %% [markdown]
# The paper's unknown process is 40% ttbar, 35% W+jets and 25% leptoquarks, by jets. It is given
# to the ttbar model too, to show what a wrong prior does.

# %%
shares = zip((tests[process] for process in KNOWN), (0.4, 0.35, 0.25), strict=True)
tests["mixture"] = ak.concatenate(
    [events[np.cumsum(ak.num(events.Jet)) < 5 * size * share] for events, share in shares]
)
dedicated["mixture"] = dedicated["ttbar"]

jets = {}
for process, events in tests.items():
    levels = {"Truth": events.GenJet, "Detector": events.Jet}
    levels["Generalised"] = generalised.unfold(events)
    if process in dedicated:
        levels["Dedicated"] = dedicated[process].unfold(events)
    jets[process] = {k: j[(j.pt > 30) & (abs(j.eta) < 2.5)] for k, j in levels.items()}

COLOURS = {"Detector": "#0072B2", "Generalised": "#D55E00", "Dedicated": "#009E73"}


def entries(level, observable):
    """Values and weights. Jet weights do not apply to an event observable."""
    values = observable(level)
    weighted = values.ndim == 2 and "weight" in level.fields
    return ak.ravel(values).to_numpy(), ak.ravel(level.weight).to_numpy() if weighted else None


def draw(*panels):
    """Each panel is a process, an observable, its label and its range."""
    with unsmear.plot.style():
        shape = {"figsize": (7 * len(panels), 7), "height_ratios": [3, 1], "sharex": "col"}
        _, axes = plt.subplots(2, len(panels), layout="constrained", **shape)
        for (main, ratio), (process, observable, label, span) in zip(axes.T, panels, strict=True):
            edges, counts = np.linspace(*span, 31 if FULL else 13), {}
            for name, level in jets[process].items():
                values, weights = entries(level, observable)
                counts[name] = np.histogram(values, edges, weights=weights)[0]
            truth = counts.pop("Truth")
            main.stairs(truth, edges, fill=True, color="#DDDDDD", label="Truth")
            for name, count in counts.items():
                look = {"color": COLOURS[name], "baseline": None, "linewidth": 2}
                main.stairs(count, edges, label=name, **look)
                ratio.stairs(count / np.where(truth, truth, np.nan), edges, **look)
            main.set(yscale="log", ylabel="Entries / bin", ylim=(0.5, 50 * truth.max()))
            main.set_title(process, fontsize=17)
            main.legend(ncols=2, loc="upper right")
            ratio.axhline(1, color="black", linewidth=0.8)
            ratio.set(xlabel=label, xlim=span, ylim=(0.4, 1.6))
            ratio.set_ylabel("Ratio", loc="center")
        plt.show()


PT = (lambda j: j.pt, r"Jet $p_\mathrm{T}$ [GeV]", (30, 450))

# %% [markdown]
# ## Figure 1
# Jet pT of two data sets unlike any training sample: the mixture, and gravitons.

# %%
draw(("mixture", *PT), ("graviton", *PT))

# %% [markdown]
# ## Figure 2
# Components of the jet's four-vector in known processes: one model does as well as three.

# %%
draw(
    ("ttbar", lambda j: j.eta, r"Jet $\eta$", (-2.5, 2.5)),
    ("wjets", lambda j: j.energy, "Jet energy [GeV]", (30, 700)),
    ("leptoquark", lambda j: j.px, r"Jet $p_x$ [GeV]", (-600, 600)),
)

# %% [markdown]
# ## Figure 3
# Jet mass, and the hadronic recoil, which needs the jets of an event to be drawn together. The
# recoil is not corrected for fakes and misses.


# %%
def recoil(level):
    return np.hypot(ak.sum(level.px, axis=1), ak.sum(level.py, axis=1))


draw(
    ("ttbar", lambda j: j.mass, "Jet mass [GeV]", (0, 48)),
    ("ttbar", recoil, "Hadronic recoil [GeV]", (0, 240)),
)

# %% [markdown]
# ## Table 1
# The Wasserstein-1 distance of each level's jet pT from truth, in GeV.

# %%
print(f"{'':12}", *(f"{name:>12}" for name in COLOURS))
for process, levels in jets.items():
    truth, _ = entries(levels["Truth"], PT[0])
    found = (entries(levels[name], PT[0]) for name in COLOURS if name in levels)
    distances = (wasserstein_distance(values, truth, weights) for values, weights in found)
    print(f"{process:12}", *(f"{distance:12.2f}" for distance in distances))

# %% [markdown]
# ## Figures 4 and 5
# The paper sketches training and sampling. Left: training blends the standardised residual between
# truth and detector with noise, and the network learns to undo that. Right: sampling turns noise
# into a draw from the posterior. For detector jets of similar pT, the draws spread as truth does.

# %%
events = tests["ttbar"]
matched = events.Jet.genJetIdx >= 0
seen = ak.ravel(events.Jet.pt[matched]).to_numpy()
true = ak.ravel(events.GenJet.pt[events.Jet.genJetIdx[matched]]).to_numpy()
drawn = ak.ravel(generalised.unfold(events).pt[matched]).to_numpy()
residual = np.log(true / seen)
residual = (residual - residual.mean()) / residual.std()
noise = np.random.default_rng(0).normal(size=len(seen))

with unsmear.plot.style():
    figure = plt.figure(figsize=(16, 6), layout="constrained")
    forward, backward = figure.subfigures(1, 2, width_ratios=[1.4, 1])
    for t, axes in zip((0, 0.5, 1), forward.subplots(1, 3, sharey=True), strict=True):
        state = np.cos(t * np.pi / 2) * residual + np.sin(t * np.pi / 2) * noise
        axes.scatter(seen[:3000], state[:3000], 4, color="#555555")
        axes.set(xscale="log", ylim=(-4.5, 4.5), title=f"t = {t}")
    forward.supxlabel(r"Detector jet $p_\mathrm{T}$ [GeV]")
    forward.supylabel("Noised residual")
    axes, chosen, edges = backward.subplots(), (seen > 30) & (seen < 45), np.linspace(20, 110, 19)
    axes.hist(true[chosen], edges, color="#DDDDDD", label="Truth")
    for name, values in (("Detector", seen), ("Generalised", drawn)):
        axes.hist(values[chosen], edges, histtype="step", color=COLOURS[name], label=name, lw=2)
    axes.set(xlabel=r"Jet $p_\mathrm{T}$ [GeV]", ylabel="Jets / 5 GeV")
    axes.legend()
    plt.show()
