"""Training loop, devices and the model file."""
