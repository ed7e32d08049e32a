"""What the ranks of a running job do: phases, tasks, barriers and folds."""
