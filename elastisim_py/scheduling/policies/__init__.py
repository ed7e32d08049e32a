"""The built-in policies, and the parts that they are made of. docs/policies.md defines each."""

from elastisim_py.scheduling.policies.catalog import make_policy
from elastisim_py.scheduling.policies.conservative import Conservative
from elastisim_py.scheduling.policies.gates import IoGate
from elastisim_py.scheduling.policies.job_by_job import KeepPref, Min, Pref
from elastisim_py.scheduling.policies.node_by_node import Average
from elastisim_py.scheduling.policies.orders import Arrival, Multifactor, ShortestFirst
from elastisim_py.scheduling.policies.placements import FewestSwitches, LowestIds
from elastisim_py.scheduling.policies.policy import Policy
from elastisim_py.scheduling.policies.progress import ByProgress
from elastisim_py.scheduling.policies.resizes import NoResize
from elastisim_py.scheduling.policies.starts import Easy, Fcfs, FirstFit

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
