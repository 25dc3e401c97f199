"""Run by a Python that has ROOT: attach friends, and print what RDataFrame reads as JSON."""

import json
import sys

if __name__ == "__main__":
    import ROOT

    parent_path, name, friends, columns = json.loads(sys.argv[1])
    parent = ROOT.TFile.Open(parent_path)
    events = parent.Get(name)
    for tree, path in friends.items():
        events.AddFriend(tree, path)
    arrays = ROOT.RDataFrame(events).AsNumpy(columns)
    values = {
        name: [[float(x) for x in row] if hasattr(row, "__len__") else float(row) for row in array]
        for name, array in arrays.items()
    }
    print(json.dumps(values))
