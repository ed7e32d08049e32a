"""Reads a site's folder into the values of `model`."""
