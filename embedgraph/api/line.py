"""LINE as a scikit-learn estimator."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from embedgraph.api.arguments import as_seed
from embedgraph.api.graphs import as_folded_graph, as_start
from embedgraph.compute.cluster import open_cluster
from embedgraph.compute.devices import require_device
from embedgraph.console.logs import progress_bar, reporter
from embedgraph.line.driver import LineTrainer
from embedgraph.line.settings import CPP_DEFAULTS
from embedgraph.line.task import make_task

ORIGINALS_DEFAULTS: dict[str, dict[str, Any]] = {"cpp": CPP_DEFAULTS, "class": {}}


@dataclass(kw_only=True, repr=False, eq=False)
class LINE(BaseEstimator):
    """Graph embedding with all the settings of the `line` command, under the same names.

    A setting left as None comes from `preset`: "quality", "cpp" (the defaults of `line -train`) or
    "class" (those of `line -graph`). After `fit`, row i of `embedding_` belongs to `nodes_[i]`.
    """

    preset: str = "quality"
    order: int | str | None = None
    dimension: int | None = None
    epochs: int | None = None
    samples: float | None = None
    start_lr: float | None = None
    lr_decay: float | None = None
    end_lr: float | None = None
    number_negatives: int | None = None
    negative_weight: float | None = None
    distribution_power: float | None = None
    directed: bool | None = None
    temper_weights: bool | None = None
    walk_length: int | None = None
    weight_decay: float | None = None
    normalize: bool | None = None
    threads: int | None = None
    device: str = "cpu"
    client: Any = None
    scratch: str = "."
    random_state: Any = None
    verbose: bool = False

    def fit(self, X: Any, y: None = None, *, initial: Any = None, freeze: bool = False) -> Self:
        """`X` is a sparse matrix, or a table of source, target and perhaps weight.

        `initial` maps some nodes to their starting vectors; `freeze` keeps those as they are.
        """
        require_device(self.device)
        graph, symmetric = as_folded_graph(X)
        chosen = {name: value for name, value in self.get_params().items() if value is not None}
        preset, verbose = chosen.pop("preset", "class"), chosen.pop("verbose", False)
        client, scratch = chosen.pop("client", None), chosen.pop("scratch", ".")
        if "random_state" in chosen:
            chosen["seed"] = as_seed(chosen.pop("random_state"))
        if "order" in chosen:
            chosen["order"] = str(chosen["order"])
        edges, weights, settings = make_task(
            graph.edges,
            graph.weights,
            symmetric=symmetric,
            defaults=ORIGINALS_DEFAULTS.get(preset, {}),
            preset=None if preset in ORIGINALS_DEFAULTS else preset,
            chosen=chosen,
        )
        start = as_start(initial, freeze, graph.nodes, settings.dimension)
        with open_cluster(client, scratch, settings.threads, settings.device) as cluster:
            trainer = LineTrainer(edges, weights, len(graph.nodes), settings, start, cluster)
            with progress_bar(trainer.samples, "samples", verbose, quiet=not verbose) as bar:
                self.embedding_ = trainer.train(reporter(bar, "loss: {:.4f}"))
        self.nodes_, self.loss_ = graph.nodes, trainer.loss
        return self

    def fit_transform(self, X: Any, y: None = None, **start: Any) -> np.ndarray:
        return self.fit(X, **start).embedding_
