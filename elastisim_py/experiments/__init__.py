"""Runs simulations, each in a child process, since SimGrid allows one per process and may abort."""
