"""Pythia events, pileup overlay and detectors."""
