"""The built-in policies, and the parts that they are made of. docs/policies.md defines each."""

from elastisim_py.policies.backfill import Easy, Fcfs, FirstFit
from elastisim_py.policies.conservative import Conservative
from elastisim_py.policies.gates import IoGate
from elastisim_py.policies.job_by_job import KeepPref, Min, Pref
from elastisim_py.policies.node_by_node import Average, ByProgress
from elastisim_py.policies.orders import Arrival, Multifactor, ShortestFirst
from elastisim_py.policies.placements import FewestSwitches, LowestIds
from elastisim_py.policies.resize import NoResize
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
    "Policy",
    "Pref",
    "ShortestFirst",
    "make_policy",
]
