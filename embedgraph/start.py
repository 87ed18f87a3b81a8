"""Vectors that some nodes have before training."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Start:
    nodes: np.ndarray
    points: np.ndarray
    frozen: bool = False
