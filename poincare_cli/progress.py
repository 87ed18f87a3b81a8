"""Running a trainer with its log lines, progress bar and checkpoints. SGD's are the original's."""

import numpy as np

from embedgraph.console.checkpoints import VectorOutput
from embedgraph.console.logs import log, progress_bar, reporter
from embedgraph.files.arrow import Names
from embedgraph.graph.adjacency import adjacency
from embedgraph.metrics.reconstruction import score_reconstruction
from embedgraph.poincare.driver import SgdTrainer
from embedgraph.poincare.fit.driver import HierarchyFit

ESTIMATES, ESTIMATE_SAMPLE = 4, 500


def follow_fit(fit: HierarchyFit, names: Names, output: VectorOutput, verbose: bool) -> None:
    ancestors = fit.ancestors
    rng = np.random.default_rng(fit.settings.seed)
    sources = rng.permutation(np.flatnonzero(ancestors.degrees()))[:ESTIMATE_SAMPLE]
    edges = ancestors.edges()
    sample = adjacency(edges[np.isin(edges[:, 0], sources)], ancestors.node_count)
    reports = {fit.iterations * quarter // ESTIMATES for quarter in range(1, ESTIMATES + 1)}
    if output.is_due(0):
        output.checkpoint(names, fit.vectors(), 0)
    with progress_bar(fit.iterations, "iterations", verbose) as bar:
        for done in fit.run():
            bar.update()
            if done in reports:
                scores = score_reconstruction(fit.vectors(), sample, sources, fit.settings.threads)
                log.info(
                    f"Iteration {done} / {fit.iterations}: estimated mean rank "
                    f"{scores.mean_rank:.2f} "
                    f"and MAP {scores.map:.4f}, from {len(sources)} nodes"
                )
            if output.is_due(done):
                output.checkpoint(names, fit.vectors(), done)


def follow_sgd(trainer: SgdTrainer, names: Names, output: VectorOutput, verbose: bool) -> None:
    epochs = trainer.settings.burn_in_epochs + trainer.settings.epochs
    edges = len(trainer.edges)
    style = "5.3f" if verbose else "5.3g"

    def checkpoint(done: int, objective: float) -> None:
        if output.is_due(done):
            output.checkpoint(names, trainer.vectors(), done, f"-objective-{objective:.3g}")

    checkpoint(0, 0.0)
    with progress_bar(epochs * edges, "edges", verbose) as bar:
        run = trainer.run(reporter(bar, "lr: {:5.3f}"))
        for number in range(1, epochs + 1):
            log.info(f"\n{'-' * 80}\n\n\rEpoch: {number} / {epochs}")
            epoch = next(run)
            log.info(
                f"Thread 0: skipped 000000/{edges:06d} problems; "
                f"pullbacks for {epoch.pullbacks:06d}/{epoch.updates + 1:06d} updates.\n"
                f"Epoch took {epoch.seconds:{style}} seconds; "
                f"mean objective {epoch.mean_objective:{style}}"
            )
            checkpoint(number, epoch.mean_objective)
