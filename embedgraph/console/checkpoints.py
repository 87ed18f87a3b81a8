"""Where and when a training command writes its vectors."""

import contextlib
import glob
import logging
import re
import tempfile
from pathlib import Path

import numpy as np

from embedgraph.console.jobs import TrainingJob
from embedgraph.errors import EmbedgraphError, Message, SettingError
from embedgraph.files.arrow import Names
from embedgraph.files.output.streams import check_outputs, is_stream
from embedgraph.files.output.vectors import output_paths, write_vectors

log = logging.getLogger(__name__)


def _last_checkpoint(path: str) -> int | None:
    """The highest number of epochs among the checkpoints that this output already has."""
    output = Path(path)
    siblings = output.parent.glob(f"{glob.escape(output.name)}-after-*")
    pattern = re.compile(rf"{re.escape(output.name)}-after-([0-9]{{6,}})-epochs")
    matches = (pattern.match(sibling.name) for sibling in siblings)
    return max((int(match[1]) for match in matches if match), default=None)


class VectorOutput:
    """A run that starts from vectors numbers its checkpoints on from the output's last.

    It goes by the files that exist and not by the name of its input, so no earlier checkpoint is
    replaced, even if the run starts from an older one, from a copy, or from the output itself.
    """

    def __init__(self, job: TrainingJob, output_format: str) -> None:
        self.path = job.output_vectors
        self.output_format = output_format
        self.checkpoint_interval = job.checkpoint_interval
        counts_on = job.input_vectors is not None and job.checkpoint_interval > 0
        self.earlier_epochs = _last_checkpoint(self.path) if counts_on else None

    def check(self, graph: str) -> None:
        """Refuse, before any work, an output that would fail at the end."""
        paths = output_paths(self.path, self.output_format)
        if self.checkpoint_interval > 0:
            if is_stream(self.path):
                raise SettingError("checkpoint_interval", "needs the output to be a file")
            paths += output_paths(
                self._checkpoint_path(self.checkpoint_interval, "-objective-0.000123"),
                self.output_format,
            )
        check_outputs(paths, [graph])
        if self.earlier_epochs is not None:
            log.info(
                f"{self.path} has checkpoints up to {self.earlier_epochs} epochs; "
                "this run counts on from there."
            )

    def _checkpoint_path(self, epochs: int, score: str) -> str:
        return f"{self.path}-after-{(self.earlier_epochs or 0) + epochs:06d}-epochs{score}"

    def is_due(self, epochs: int) -> bool:
        """Whether to write a checkpoint after so many epochs of this run."""
        if epochs == 0 and self.earlier_epochs is not None:
            return False  # That number belongs to the last of the earlier checkpoints.
        return self.checkpoint_interval > 0 and epochs % self.checkpoint_interval == 0

    def checkpoint(self, names: Names, values: np.ndarray, epochs: int, score: str = "") -> None:
        path = self._checkpoint_path(epochs, score)
        log.info(f"Saving checkpoint {path}")
        try:
            write_vectors(path, names, values, self.output_format)
        except EmbedgraphError as error:  # There may be room again by the end.
            log.warning(Message(*error.message.parts, "; training goes on."))

    def write(self, names: Names, values: np.ndarray) -> None:
        try:
            write_vectors(self.path, names, values, self.output_format)
        except EmbedgraphError as error:
            if is_stream(self.path) or not (spare := self._rescue(names, values)):
                raise
            raise EmbedgraphError(
                *error.message.parts, f"; the vectors are in {spare} instead"
            ) from None

    def _rescue(self, names: Names, values: np.ndarray) -> str | None:
        """Keep the result of a long run in the temporary folder, if that has room."""
        with contextlib.suppress(OSError):
            folder = Path(tempfile.mkdtemp(prefix="embedgraph-"))
            try:
                spare = str(folder / Path(self.path).name)
                with contextlib.suppress(EmbedgraphError):
                    write_vectors(spare, names, values, self.output_format)
                    return spare
            finally:
                with contextlib.suppress(OSError):
                    folder.rmdir()  # Only if it is empty.
        return None
