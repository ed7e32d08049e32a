"""Task graphs: their bounds and loads (Rumley et al.), and what a run made of them."""
