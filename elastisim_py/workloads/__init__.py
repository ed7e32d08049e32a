"""Lists of jobs: read from any source, generated, and transformed."""
