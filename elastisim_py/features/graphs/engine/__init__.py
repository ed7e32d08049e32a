"""Task graphs on a job's nodes.

A `GraphRun` is the mechanism: it runs steps, carries messages and writes the tables. The placements
(`central`, `static`, `stealing`) are protocols on top of it, which decide what runs where.
"""
