"""Finding room for names beside their nodes.

Positions and box sizes are complex numbers, and lengths are in typographic points.
"""

from typing import Any, NamedTuple

import numpy as np

DIRECTIONS = np.exp(2j * np.pi * np.arange(24) / 24)
REACHES = np.array([4.0, 11, 18, 28, 40, 54])  # The distances from a node to try for its name.
GAP = 1.5 * (1 + 1j)  # The clear space around each name.
DOUBT = 8 * (1 + 1j)  # A name this close to another named node could be mistaken for its name.
# Penalties on a position, each expressed as the extra distance from the node that is equally bad.
COST_OF_TURNING = 2.0  # For not facing away from the origin.
COST_OF_HIDING = 6.0  # For covering points.
COST_OF_DOUBT = 14.0  # For being close to another named node.
MOST_POINTS_AVOIDED = 4000
ALONG_LEADER = np.linspace(0.1, 0.95, 12)[:, None]


class Placed(NamedTuple):
    names: np.ndarray  # The indices of the names that fitted.
    middles: np.ndarray  # The centre of each name's box.
    tips: np.ndarray  # Where the leader line from the node meets the name.


def _covers(middles: Any, halves: Any, points: np.ndarray) -> np.ndarray:
    """Test whether each box contains each point, broadcasting the arguments.

    A box is given by its centre and by half its width and height.
    """
    apart = points - middles
    return (np.abs(apart.real) < np.real(halves)) & (np.abs(apart.imag) < np.imag(halves))


def place_names(anchors: np.ndarray, sizes: np.ndarray, points: np.ndarray) -> Placed:
    """Choose a position for each name near its node in `anchors`, earlier names first.

    A name may not overlap another name, a leader line or a named node, and is left out if it must.
    Among the free positions, it prefers one that is close to its node, covers few of the `points`,
    and lies on the side away from the origin.
    """
    points = points[:: 1 + len(points) // MOST_POINTS_AVOIDED]
    middles, tips = np.full((2, len(anchors)), np.nan, complex)
    halves = sizes / 2 + GAP
    directions = np.tile(DIRECTIONS, len(REACHES))
    reaches = np.repeat(REACHES, len(DIRECTIONS))
    # A name's box touches its leader line at the side or corner that faces the node.
    across, up = np.clip(3 * directions.real, -1, 1), np.clip(1.5 * directions.imag, -1, 1)
    for at, (anchor, half) in enumerate(zip(anchors, halves, strict=True)):
        ends = anchor + reaches * directions
        boxes = (ends + across * half.real + 1j * up * half.imag)[:, None]
        within_reach = 2 * half + REACHES[-1] * (1 + 1j)
        placed = _covers(anchor, within_reach + halves + REACHES[-1] * (1 + 1j), middles)
        leaders = anchors[placed] + ALONG_LEADER * (tips - anchors)[placed]
        others = anchors[_covers(anchor, within_reach, anchors) & (np.arange(len(anchors)) != at)]
        own_leaders = (anchor + ALONG_LEADER * (ends - anchor))[..., None]
        is_taken = _covers(boxes, half + halves[placed], middles[placed]).any(axis=1)
        is_taken |= _covers(boxes, half + GAP, np.r_[others, leaders.ravel()]).any(axis=1)
        is_taken |= _covers(middles[placed], halves[placed], own_leaders).any(axis=(0, 2))
        if is_taken.all():
            continue
        hidden = _covers(boxes, half, points[_covers(anchor, within_reach, points)]).sum(axis=1)
        is_doubtful = _covers(boxes, half + DOUBT, others).any(axis=1) & (reaches == REACHES[0])
        turn = 1 - (directions * np.exp(-1j * np.angle(anchor))).real
        costs = reaches + COST_OF_TURNING * turn + COST_OF_HIDING * np.sqrt(hidden)
        best = np.where(is_taken, np.inf, costs + COST_OF_DOUBT * is_doubtful).argmin()
        middles[at], tips[at] = boxes[best, 0], ends[best]
    names = np.flatnonzero(~np.isnan(middles))
    return Placed(names, middles[names], tips[names])
