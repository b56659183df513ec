"""Layers that start at zero.

A model is built empty and then filled one tensor at a time, from a backbone, a checkpoint or a seed. That way ZeRO can
partition it before any weight is read, and no time goes into random numbers that would be overwritten.
"""

from torch import nn


class Linear(nn.Linear):
    def reset_parameters(self) -> None:
        for parameter in self.parameters():
            nn.init.zeros_(parameter)


class Embedding(nn.Embedding):
    def reset_parameters(self) -> None:
        nn.init.zeros_(self.weight)
