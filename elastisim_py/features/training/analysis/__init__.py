"""Simulated beside measured times of deep-learning training."""
