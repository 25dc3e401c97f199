"""Workers, progress, models, checkpoints and outputs."""
