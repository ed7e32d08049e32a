"""How well jobs use their GPUs: from samples, by way of each GPU's features, to jobs' measures."""
