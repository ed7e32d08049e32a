"""The policy `slurm`: the rules of Slurm 22.05. docs/slurm-policy.md describes them."""
