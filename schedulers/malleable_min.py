"""The built-in `malleable_min`, put together from its parts. Swap one to get another policy."""

from elastisim_py.scheduling import pass_algorithm
from elastisim_py.scheduling.policies import Arrival, Easy, Min, Policy

schedule = Policy(order=Arrival(), start=Easy(), resize=Min())

if __name__ == "__main__":
    pass_algorithm(schedule, "ipc:///tmp/elastisim.ipc")
