"""ElastiSim's protocol: the simulator's end, the scheduler's end, and the socket between them."""
