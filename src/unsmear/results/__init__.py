"""Histograms and distances, computed apart from drawing."""
