"""How well vectors predict their nodes' labels, by the method of the DeepWalk and LINE papers."""

from collections.abc import Callable

import numpy as np
from sklearn.linear_model import LogisticRegression

from embedgraph.compute.blas import one_blas_thread
from embedgraph.compute.memory import require_memory
from embedgraph.compute.threads import Workers
from embedgraph.errors import EmbedgraphError
from embedgraph.geometry import unit_rows

INVERSE_REGULARISATION = 10.0
TOLERANCE = 1e-5  # A fit stops when no component of the gradient is larger than this.


def f1_scores(truth: np.ndarray, guessed: np.ndarray) -> tuple[float, float]:
    """Return the micro and macro F1 of the `guessed` labels against the true ones.

    Both are (nodes, labels) masks. A label that occurs in neither is left out of the macro F1.
    """
    right = 2 * (truth & guessed).sum(axis=0)
    sizes = truth.sum(axis=0) + guessed.sum(axis=0)
    return right.sum() / sizes.sum(), (right[sizes > 0] / sizes[sizes > 0]).mean()


def _odds(
    known: np.ndarray, members: np.ndarray, unknown: np.ndarray, workers: Workers
) -> np.ndarray:
    """Return the log odds that each `unknown` row has each label, as (rows, labels).

    One model per label is trained on the `known` rows and their (rows, labels) mask `members`.
    A label that all known rows have, or that none has, gets infinite log odds instead.
    """
    rows = known.astype(np.float32)
    weights = np.zeros((members.shape[1], known.shape[1]))
    intercepts = np.where(members[0], np.inf, -np.inf)

    def fit(label: int) -> None:
        # Newton-CG in float32 was the quickest solver whose F1 stayed within 0.001 of the
        # optimum's. L-BFGS stops further from it, and Newton-Cholesky is slow in high dimensions.
        model = LogisticRegression(C=INVERSE_REGULARISATION, solver="newton-cg", tol=TOLERANCE)
        model.fit(rows, members[:, label])
        weights[label] = model.coef_[0]
        intercepts[label] = model.intercept_[0]

    with one_blas_thread():
        workers.run(fit, np.flatnonzero((members != members[0]).any(axis=0)).tolist())
        odds = unknown @ weights.T
    odds += intercepts
    return odds


def score_classification(
    vectors: np.ndarray,
    memberships: np.ndarray,
    train_share: float = 0.5,
    splits: int = 5,
    seed: int = 1,
    threads: int | None = None,
    progress: Callable[[int], object] = lambda splits: None,
) -> np.ndarray:
    """Return the micro and macro F1 of each random split of the nodes, as (splits, 2).

    `memberships` lists (node, label) pairs. One-vs-rest logistic regression is trained on the
    vectors scaled to unit length. Each test node is given its most probable labels, as many as it
    truly has.
    """
    count = len(vectors)
    labels = int(memberships[:, 1].max()) + 1
    known = round(train_share * count)
    if not 0 < known < count or labels < 2:
        raise EmbedgraphError(
            f"cannot train on {known} of {count} nodes with {labels} labels; it takes two labels, "
            "and nodes on both sides of the split"
        )
    require_memory(26 * count * labels, f"scoring {labels:,} labels", "check the label columns")
    truth = np.zeros((count, labels), bool)
    truth[memberships[:, 0], memberships[:, 1]] = True
    unit = unit_rows(vectors)
    rng = np.random.default_rng(seed)

    def score(order: np.ndarray) -> tuple[float, float]:
        train, test = unit[order[:known]], unit[order[known:]]
        odds = _odds(train, truth[order[:known]], test, workers)
        ranks = np.argsort(np.argsort(-odds, axis=1, kind="stable"), axis=1)
        wanted = truth[order[known:]]
        progress(1)
        return f1_scores(wanted, ranks < wanted.sum(axis=1, keepdims=True))

    with Workers(threads) as workers:
        return np.array([score(rng.permutation(count)) for _ in range(splits)])
