"""An observable of your own from a sample and its friend: the mass of the two leading jets.

unsmear generate dijet -n 5000 -o dijet.root
unsmear unfold apply dijet.root
python analyses/dijet_mass.py dijet.root dijet_mass.png
"""

import sys

import awkward as ak
import hist
import matplotlib.pyplot as plt
import mplhep

import unsmear


def dijet_mass(jets: ak.Array) -> ak.Array:
    """None for an event with fewer than two fiducial jets."""
    jets = jets[(jets.pt > 30) & (abs(jets.eta) < 2.5)]
    jets = ak.pad_none(jets[ak.argsort(jets.pt, ascending=False)], 2)  # unfolding reorders jets
    return (jets[:, 0] + jets[:, 1]).mass


def fill(files: str) -> hist.Hist:
    levels = ["Truth", "Detector", "Unfolded"]
    masses = hist.new.StrCat(levels).Regular(25, 0, 1000, label="Dijet mass [GeV]").Weight()
    for events in unsmear.iterate(files, fields=["Jet", "GenJet", "genWeight"], tags=["unfolded"]):
        collections = (events.GenJet, events.Jet, events.unfolded.UnfoldedJet)
        for level, mass in zip(levels, map(dijet_mass, collections), strict=True):
            masses.fill(level, ak.drop_none(mass), weight=events.genWeight[~ak.is_none(mass)])
    return masses


def main(files: str, output: str) -> None:
    masses = fill(files)
    with plt.style.context(mplhep.style.CMS):
        figure, axes = plt.subplots(layout="constrained")
        mplhep.histplot(
            masses["Truth", :],
            histtype="fill",
            color="#DDDDDD",
            label="Truth",
            ax=axes,
            flow="none",
        )
        for level, colour in (("Detector", "#0072B2"), ("Unfolded", "#D55E00")):
            mplhep.histplot(masses[level, :], color=colour, label=level, ax=axes, flow="none")
        axes.set(ylabel="Events / 40 GeV", xlim=(0, 1000))
        axes.legend()
        figure.savefig(output)
        plt.close(figure)


if __name__ == "__main__":
    main(*sys.argv[1:])
