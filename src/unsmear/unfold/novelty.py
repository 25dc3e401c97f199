"""Whether a data set is one that a model can be trusted on."""

from unsmear.unfold.sums import MET_TRAITS, Sums

FEW_JETS = 1000  # effective jets


def remarks(sums: Sums, seen: dict[str, list[float]], adapts: bool) -> list[str]:
    """Plain sentences on a data set that is small, or unlike every prior of the training.

    `seen` is the range of each entry of `Sums.summary` over those priors.
    """
    n_jets, notes = sums.effective_jets, []
    if adapts and n_jets < FEW_JETS:
        notes.append(
            f"The data set has only {n_jets:,.0f} effective jets, too few for a full context. The "
            "result leans on the average prior of the training. Unfold all files of a data set "
            "together, or pass their context with --context."
        )
    margin = 0.05 + 5 / max(n_jets, 1) ** 0.5  # every entry varies by about 1 from jet to jet
    outside = [
        f"{name} is {value:.2f} (training: {seen[name][0]:.2f} to {seen[name][1]:.2f})"
        for name, value in sums.summary().items()
        if not seen[name][0] - margin <= value <= seen[name][1] + margin
        and not (name.removeprefix("mean ") in MET_TRAITS and value == 0)
    ]
    if outside and n_jets:
        notes.append(
            f"The data set is unlike anything in the model's training: {'; '.join(outside)}. "
            "The result may be biased: train on simulation that is closer to it."
        )
    return notes
