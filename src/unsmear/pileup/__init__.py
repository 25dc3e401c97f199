"""Per-particle pileup weights: learned, PUPPI, SoftKiller and CHS."""
