import subprocess
import sys

import toys

from unsmear.cli.main import main


def test_the_demo_leaves_samples_friends_and_a_report(tmp_path, capsys):
    assert main(["demo", "-o", str(tmp_path), "--size", "0.01", "--train"]) == 0
    names = {path.name for path in tmp_path.iterdir()}
    assert {"ttbar.root", "ttbar.unfolded.root", "scalar.wotan.root", "scalar.puppi.root"} < names
    assert {"index.html", "metrics.json", "sample1_pt.png", "sample2_mass_response.pdf"} < names
    of_pileup = ["leading_pt", "leading_mass_response", "resolution_mu", "met", "width", "event"]
    assert {f"sample2_{name}.png" for name in of_pileup} < names
    printed = capsys.readouterr().out
    assert all(
        word in printed for word in ("W1 pT", "unfolded", "wotan", str(tmp_path / "index.html"))
    )


def test_options_repeat_and_take_several_files(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = ["--set", "PhaseSpace:pTHatMin = 400", "--set", "PartonLevel:MPI = off"]
    for name in ("a.root", "b.root"):
        assert main(["generate", "dijet", "-n", "3", "-o", name, "--pileup", "0", *settings]) == 0
    assert toys.flat(toys.read("a.root")["GenJet_pt"][:, 0]).min() > 250
    assert main(["pileup", "apply", "a.root", "b.root", "--method", "chs", "-o", "out"]) == 0
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"a.chs.root", "b.chs.root"}
    assert main(["inspect", "a.root"]) == 0
    assert "cms-particles" in capsys.readouterr().out


def test_bad_input_ends_with_one_line(tmp_path):
    command = [sys.executable, "-m", "unsmear", "inspect", tmp_path / "x.root"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert done.stderr == f"Error: {tmp_path / 'x.root'}: no such file. Check the path.\n"
