"""Measured times of deep-learning training, and the networks calibrated on them."""
