"""The built-in policies, and the parts that they are made of. docs/policies.md defines each."""

from elastisim_py.model.policy_parts import (
    Arrival,
    Average,
    ByProgress,
    Conservative,
    Easy,
    Fcfs,
    FewestSwitches,
    FirstFit,
    IoGate,
    KeepPref,
    LowestIds,
    Min,
    Multifactor,
    NoResize,
    Pack,
    Pref,
    ShortestFirst,
    Spread,
)
from elastisim_py.scheduling.policies.catalog import make_policy
from elastisim_py.scheduling.policies.policy import Policy

__all__ = [
    "Arrival",
    "Average",
    "ByProgress",
    "Conservative",
    "Easy",
    "Fcfs",
    "FewestSwitches",
    "FirstFit",
    "IoGate",
    "KeepPref",
    "LowestIds",
    "Min",
    "Multifactor",
    "NoResize",
    "Pack",
    "Policy",
    "Pref",
    "ShortestFirst",
    "Spread",
    "make_policy",
]
