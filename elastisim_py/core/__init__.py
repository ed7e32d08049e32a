"""The clock, the state of the cluster, and the simulation that its caller steps."""
