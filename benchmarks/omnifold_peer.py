"""Runs the `omnifold` package on arrays. It needs TensorFlow, so it has an environment of its own:

python -m venv ~/omnifold && ~/omnifold/bin/pip install omnifold==0.1.36
"""

import sys
import tempfile
from collections.abc import Iterator

import keras
import numpy as np
import tensorflow as tf
from omnifold import MLP, DataLoader, MultiFold
from omnifold.net import weighted_binary_crossentropy


class Batched(MultiFold):
    """The package's algorithm, fed whole batches: its own feed of single jets is far slower."""

    def cache(
        self, label: np.ndarray, weights: np.ndarray, stepn: int, cached: bool, n_train: int
    ) -> Iterator[tf.data.Dataset]:
        if not cached:
            setattr(
                self,
                f"idx_{stepn}",
                np.random.default_rng(self.seed + stepn).permutation(len(label)),
            )
        parts = (self.mc.reco, self.data.reco) if stepn == 1 else (self.mc.gen, self.mc.gen)
        x, y = tf.constant(np.concatenate(parts)), tf.constant(np.stack([label, weights], axis=1))

        def feed(index: np.ndarray) -> tf.data.Dataset:
            size = self.BATCH_SIZE
            whole = len(index) // size * size
            epochs = tf.data.Dataset.from_tensors(index).repeat()
            batches = epochs.map(lambda i: tf.reshape(tf.random.shuffle(i)[:whole], (-1, size)))
            return batches.unbatch().map(lambda i: (tf.gather(x, i), tf.gather(y, i)))

        return map(feed, np.split(getattr(self, f"idx_{stepn}"), [n_train]))


def main(inputs: str, seed: str, output: str) -> None:
    keras.utils.get_custom_objects()["weighted_binary_crossentropy"] = weighted_binary_crossentropy
    keras.utils.set_random_seed(int(seed))
    arrays = np.load(inputs)
    mean, scale = arrays["reco"].mean(0), arrays["reco"].std(0)
    data, reco, truth = ((arrays[name] - mean) / scale for name in ("data", "reco", "truth"))
    loaders = DataLoader(data, normalize=True), DataLoader(reco, gen=truth, normalize=True)
    with tempfile.TemporaryDirectory() as scratch:
        networks = MLP(reco.shape[1]), MLP(reco.shape[1])
        unfolder = Batched(
            "peer", *networks, *loaders, scratch, scratch, batch_size=1024, epochs=30, lr=1e-3
        )
        unfolder.seed = 10 * int(seed)
        unfolder.Unfold()
        np.save(output, unfolder.reweight(truth, unfolder.model2, batch_size=10_000))


if __name__ == "__main__":
    main(*sys.argv[1:])
