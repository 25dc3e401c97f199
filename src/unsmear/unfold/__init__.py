"""Diffusion unfolding of jets, and the binned cross-check."""
