"""Reinforcement learning: a Gymnasium environment, and its trained agents as policies."""

from elastisim_py.rl.agent_policy import AgentPolicy
from elastisim_py.rl.environment import SchedulingEnv
from elastisim_py.rl.view import View, default_observation

__all__ = ["AgentPolicy", "SchedulingEnv", "View", "default_observation"]
