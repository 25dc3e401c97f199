"""Jet resolution after pileup removal, on the PUMML-like sample at mu = 140.

python benchmarks/pileup.py samples
"""

import tempfile

from common import header, parser, row

import unsmear

# Events, pileup and seed. Each seed has its own hard events and its own pileup pool.
SAMPLES = {"clean": (2700, 0, 11), "noisy": (1500, 140, 12), "test": (1200, 140, 14)}


def main() -> None:
    folder = parser(__doc__).parse_args().samples
    paths = {name: folder / "pileup" / f"{name}.root" for name in SAMPLES}
    for name, (events, mu, seed) in SAMPLES.items():
        if not paths[name].exists():
            options = {"detector": "ideal-particles", "pool_size": 6000, "seed": seed}
            unsmear.generate("scalar", events, paths[name], pileup=mu, **options)
    with tempfile.TemporaryDirectory() as scratch:
        for method in ("puppi", "softkiller"):
            unsmear.pileup_apply(paths["test"], method=method, output=scratch)
        model = folder / "models" / "pileup-default.safetensors"
        if not model.exists():
            unsmear.pileup_train(noisy=paths["noisy"], clean=paths["clean"], output=model)
        unsmear.pileup_apply(paths["test"], model=model, output=scratch)
        levels = unsmear.report(paths["test"], scratch, friends=scratch).samples[0]["levels"]
    header("Method", "pT bias", "pT resolution", "Mass bias", "Mass resolution")
    for name in ("puppi", "softkiller", "wotan"):
        pt, mass = levels[name]["hard_response"].values()
        row(name, *(f"{value:.1%}" for value in (*pt.values(), *mass.values())))


if __name__ == "__main__":
    main()
