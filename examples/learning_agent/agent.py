"""The agent that `python study.py --out results` has trained, as a scheduler script."""

from pathlib import Path

from sb3_contrib import MaskablePPO

from elastisim_py.rl import AgentPolicy

model = MaskablePPO.load(Path(__file__).parent / "results" / "agent.zip", device="cpu")


def act(observation, mask):
    return model.predict(observation, action_masks=mask, deterministic=True)[0]


schedule = AgentPolicy(act, scheduler="easy")
