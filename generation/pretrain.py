"""Rebuild the models that ship with unsmear, generating their samples if they are missing.

python generation/pretrain.py samples [MODEL...]
"""

import argparse
from pathlib import Path

from campaign import produce

import unsmear

SHIPPED = Path(__file__).parent.parent / "src/unsmear/pretrained"
MODELS = ("unfold-atlas-jets", "pileup-cms-particles", "pileup-ideal-particles")


def train(folder: Path, name: str, output: Path, seed: int = 0, recipe: str = "default") -> object:
    kind, _, detector = name.partition("-")
    options = {"output": output, "seed": seed, "recipe": recipe, "overwrite": True}
    if kind == "unfold":
        produce(folder, ["train"])
        return unsmear.unfold_train(sorted((folder / "train").iterdir()), **options)
    produce(folder, [detector])
    noisy, clean = (sorted((folder / detector).glob(f"{side}-*")) for side in ("noisy", "clean"))
    return unsmear.pileup_train(noisy=noisy, clean=clean, **options)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*", help=f"default: {', '.join(MODELS)}")
    args = parser.parse_args()
    for model in args.models or MODELS:
        print(train(args.folder, model, SHIPPED / f"{model}.safetensors"))
