"""A sweep's spec, and the files of its folder."""
