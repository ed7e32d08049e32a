"""A policy network that scores each row of the observation with the same few weights.

So what it learns of a job in one slot holds in all. The idea is RLScheduler's (Zhang et al., 2020).
"""

import torch
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from torch import nn

WIDTH = 16
WAIT_COLUMN = 1


def layers(inputs):
    return nn.Sequential(nn.Linear(inputs, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU())


class RowScores(nn.Module):
    """The actor gives a score for each row. The critic sums over the rows of open actions."""

    def __init__(self, rows, columns):
        super().__init__()
        self.shape = -1, rows, columns
        self.latent_dim_pi, self.latent_dim_vf = rows, WIDTH
        self.actor = nn.Sequential(layers(columns), nn.Linear(WIDTH, 1))
        self.critic = layers(columns)

    def forward_actor(self, features):
        rows = features.view(self.shape)
        # This agent never waits. Within minutes of training, one that may learns little else.
        return self.actor(rows).squeeze(-1) - 1e4 * rows[..., WAIT_COLUMN]

    def forward_critic(self, features):
        rows = features.view(self.shape)
        is_open = rows[..., :4].sum(-1, keepdim=True)
        return torch.mean(self.critic(rows) * is_open, dim=1)

    def forward(self, features):
        return self.forward_actor(features), self.forward_critic(features)


class RowPolicy(MaskableActorCriticPolicy):
    def _build_mlp_extractor(self):
        self.mlp_extractor = RowScores(*self.observation_space.shape)

    def _build(self, lr_schedule):
        super()._build(lr_schedule)
        self.action_net = nn.Identity()  # the scores are the logits already
