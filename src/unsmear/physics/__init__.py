"""Kinematics on flat NumPy arrays with event offsets."""
