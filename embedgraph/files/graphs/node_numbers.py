"""Nodes that a file gives by number: putting them in order, and naming them."""

import numpy as np

from embedgraph.compute.jit import kernel, unsigned
from embedgraph.compute.threads import Workers, usable_cores
from embedgraph.files.arrow import Names, texts_from_buffers

FEWEST_EDGES_FOR_THREADS = 2**21
MOST_THREADS = 4  # Each lists the nodes that it meets, so more would mostly repeat that work.


def renumbered(
    sources: np.ndarray, targets: np.ndarray, node_count: int, target_first: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Number the nodes by first appearance, with isolated ones last.

    Returns the (E, 2) edges, and each node's old number.
    """
    sources, targets = (
        np.ascontiguousarray(end, np.int32).view(np.uint32) for end in (sources, targets)
    )
    firsts, seconds = (targets, sources) if target_first else (sources, targets)
    edges = np.empty((len(sources), 2), np.uint32)
    every_node = np.arange(node_count, dtype=np.uint32)

    def nodes_in(rows: slice) -> np.ndarray:
        return _in_order_of_appearance(firsts[rows], seconds[rows], node_count)

    threads = min(usable_cores(), MOST_THREADS) if len(edges) > FEWEST_EDGES_FOR_THREADS else 1
    with Workers(threads) as workers:
        slices = workers.slices(len(edges), len(edges))
        met = np.concatenate([*workers.map(nodes_in, slices), every_node])
        order = _in_order_of_appearance(met, met, node_count)
        numbers = np.empty_like(order)
        numbers[order] = every_node
        workers.run(
            lambda rows: _look_up(sources[rows], targets[rows], numbers, edges[rows]), slices
        )
    return edges, order


def _in_order_of_appearance(firsts: np.ndarray, seconds: np.ndarray, node_count: int) -> np.ndarray:
    """Return the distinct numbers among firsts[0], seconds[0], firsts[1], seconds[1] and so on."""
    order = np.empty(node_count + 1, np.uint32)  # The kernel writes one past the last.
    return order[: _list_new_nodes(firsts, seconds, np.zeros(node_count, np.uint8), order)]


@kernel
def _list_new_nodes(
    firsts: np.ndarray, seconds: np.ndarray, is_met: np.ndarray, order: np.ndarray
) -> int:
    """Write each node to `order` when it is first met, and return how many were."""
    count = unsigned(0)
    for row in range(len(firsts)):
        for node in firsts[row], seconds[row]:
            # There is no branch, because whether a node is new cannot be predicted.
            order[count] = node
            count += unsigned(is_met[node] == 0)
            is_met[node] = 1
        if count == len(is_met):
            break
    return count


@kernel
def _look_up(
    sources: np.ndarray, targets: np.ndarray, numbers: np.ndarray, edges: np.ndarray
) -> None:
    for row in range(len(edges)):
        edges[row, 0] = numbers[sources[row]]
        edges[row, 1] = numbers[targets[row]]


def decimal_names(numbers: np.ndarray) -> Names:
    """Return uint32 numbers as text. This is several times faster than Arrow's cast."""
    offsets = np.zeros(len(numbers) + 1, np.int64)
    digits = np.empty(len(numbers) * len(str(numbers.max())), np.uint8)
    _write_digits(numbers, offsets, digits)
    return texts_from_buffers(offsets, digits[: offsets[-1]])


@kernel
def _write_digits(numbers: np.ndarray, offsets: np.ndarray, digits: np.ndarray) -> None:
    """Write the digits of number i to `digits[offsets[i]:offsets[i + 1]]`, and fill `offsets`."""
    ten = unsigned(10)
    for index in range(len(numbers)):
        number = unsigned(numbers[index])
        length = 1
        bound = ten
        while number >= bound:
            length += 1
            bound *= ten
        stop = offsets[index] + length
        offsets[index + 1] = stop
        for place in range(length):
            digits[unsigned(stop - 1 - place)] = unsigned(ord("0")) + number % ten
            number //= ten
