"""Rebuild the unfolding model that ships with unsmear, generating its samples if they are missing.

python generation/pretrain.py samples
"""

import subprocess
import sys
from pathlib import Path

import unsmear

HERE = Path(__file__).parent

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    subprocess.run([sys.executable, HERE / "campaign.py", folder, "--only", "train"], check=True)
    model = HERE.parent / "src/unsmear/pretrained/unfold-atlas-jets.safetensors"
    print(unsmear.unfold_train(sorted((folder / "train").iterdir()), model, overwrite=True))
