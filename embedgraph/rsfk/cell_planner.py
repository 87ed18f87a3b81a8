"""Choosing how many cells to probe, and whether to explore, by the forecast for a sample."""

import bisect
import math
from typing import Any, NamedTuple

import numpy as np

from embedgraph.rsfk.backend import CellSteps
from embedgraph.rsfk.forecast import Forecast
from embedgraph.rsfk.lists import EMPTY, int_distances_of
from embedgraph.rsfk.planner import Exploring, Planner

WIDTH_STEP = 0.7  # The ratio between the widths that are considered.
NARROWEST = 32
USUAL_CANDIDATES = 4  # For each place of a list, in a round of exploring.
STAGE_SHARE = 0.5  # Of the probes that seem to be left.
STAGE_SAVING = 2  # A further stage of probes must be able to save this many times its ranking.
ALL_PAIRS_WORTH = 0.7  # Probes that cost this share of all pairs take about as long.
MORE_PROBES = 1.5  # For all rows, in each further step.
MORE_PROBES_FOR_FEW = 3
COPYING = 16  # Copying a point into a panel costs as much as this many comparisons with it.


class Probing(NamedTuple):
    """Each row probes its home, and `probes` others of the `width` cells nearest to its home."""

    probes: int
    width: int


class CellPlanner(Planner):
    def __init__(self, *arguments: Any, cells: CellSteps) -> None:
        super().__init__(*arguments)
        self.cells = cells
        self.forecast = Forecast(self.searcher, cells, self.truth, self.steps.length)
        self.done = Probing(0, cells.cell_count)
        self.all_pairs = Probing(cells.cell_count, cells.cell_count)
        self.cell_size = float(np.average(cells.cell_sizes, weights=cells.cell_sizes))

    def work_to(self, target: float) -> bool:
        self.cells.join_homes()
        self.spent += self.costs.cells(self.steps.count)
        if self.cells.cell_count == 1:  # The points are all equal, or nearly all.
            self.done = self.all_pairs
            self.measure()
        plan = self._plan(self.sample_lists())
        exploring = USUAL_CANDIDATES * self.steps.length * self.costs.candidate
        if self.may_explore and self._cost(plan) > 3 * exploring and plan != self.all_pairs:
            self._explore_if_it_pays(plan)
        while not self.done.probes or (self.miss > 1 - target and self.done != self.all_pairs):
            plan = self._plan(self.sample_lists())
            # All pairs on this form cost as much as exact search, unless the form is a coarse one.
            if plan == self.all_pairs and not self.searcher.is_coarse:
                return False
            if plan.probes > self.done.probes or plan.width > self.done.width:
                self._probe(plan)
            else:
                self.help_all()
        return self.miss <= 1 - target

    def _ranks(self, plan: Probing) -> range:
        """The ranks left to probe. Among more cells the ranks are others, so all are left."""
        return range(self.done.probes * (plan.width == self.done.width), plan.probes)

    def _cost(self, plan: Probing) -> float:
        if plan == self.all_pairs:
            return ALL_PAIRS_WORTH * self.costs.exact()
        probes = len(self._ranks(plan))
        return (self._ranking(plan) + probes * self.cell_size) * self.costs.pair if probes else 0.0

    def _ranking(self, plan: Probing) -> int:
        """How many centres each row is compared with, to choose its probes."""
        is_known = plan.width == self.cells.cell_count and plan.probes <= self.cells.probes_ranked
        return 0 if is_known else plan.width

    def _plan(self, lists: np.ndarray) -> Probing:
        """The cheapest probing that would bring these lists of the sample to the target."""
        outlook = self.forecast.given(lists)
        doubts = self.doubts_of(self.truth.query_ids, lists)

        def plan_within(width: int) -> Probing:
            needed = outlook.probes_needed(width)

            def is_enough(probes: int) -> bool:
                recalls = outlook.recalls_after((needed <= probes) & (probes > self.done.probes))
                return self.bound_on_miss(recalls, doubts) <= 1 - self.settings.target

            probes = bisect.bisect(range(width), False, max(self.done.probes, 1), key=is_enough)
            return Probing(probes, width) if probes < width else self.all_pairs

        count = self.cells.cell_count
        widths = {count, self.done.width}
        while not self.done.probes and (narrower := int(WIDTH_STEP * min(widths))) >= NARROWEST:
            widths.add(narrower)
        return min(
            [*map(plan_within, sorted(widths, reverse=True)), self.all_pairs], key=self._cost
        )

    def _probe(self, plan: Probing, share_after: float = 1.0) -> None:
        """Make the probes that are left of a plan, after which such a share of the work is done."""
        share_done = self.done.probes / plan.probes * share_after
        share_to_do = share_after - share_done

        def progress(share: float) -> None:
            nonlocal share_done
            share_done += share * share_to_do
            self.report(share_done, 1 - self.miss)

        self.spent += self._cost(plan)
        if plan == self.all_pairs:
            self.steps.compare_all(progress)
        else:
            self.cell_size = self.cells.probe(self._ranks(plan), plan.width, progress=progress)
        self.done = plan
        self.measure()

    def _explore_if_it_pays(self, plan: Probing) -> None:
        """Probe in stages towards a plan, and explore once that would end the job.

        Exploring gains more from better lists, so each stage shows that fewer probes will do.
        """
        while True:
            stage = self.done.probes + math.ceil(STAGE_SHARE * (plan.probes - self.done.probes))
            saving = (plan.probes - stage) * self.cell_size
            overhead = self._ranking(plan) + self.cell_size
            is_last = self.done.probes and saving < STAGE_SAVING * overhead
            probes = plan.probes if is_last else stage
            self._probe(Probing(probes, plan.width), probes / plan.probes)
            staying = Exploring(np.empty(0), self.sample_lists(), self.miss, 0.0)
            best = self.best_way([staying, *self.ways_to_explore()])
            plan = self._plan(best.lists)
            if best is staying or plan == self.all_pairs:
                return
            if not self._cost(plan):
                self.spent += best.cost
                self.explore(best)
                return

    def best_way(self, ways: list[Exploring]) -> Exploring:
        return min(ways, key=lambda way: way.cost + self._cost(self._plan(way.lists)))

    def _doubts(self, last_entries: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        """A row is doubtful if its neighbours are far, for how far its probes have reached."""
        ratios = int_distances_of(last_entries).astype(np.float32) / np.maximum(gaps, 1)
        return (ratios.view(np.int32) >> 15).astype(np.uint16)

    def doubts(self) -> np.ndarray:
        doubts = self._doubts(self.steps.entries_at(self.others - 1), self.cells.gaps)
        return doubts * (self.done != self.all_pairs)

    def doubts_of(self, rows: np.ndarray, lists: np.ndarray) -> np.ndarray | None:
        if not self.done.probes or self.done == self.all_pairs:
            return None
        return self._doubts(lists[:, self.others - 1], self.cells.gaps[rows])

    def help_all(self) -> None:
        probes = math.ceil(MORE_PROBES * self.done.probes)
        width = self.done.width if 4 * probes < self.done.width else self.cells.cell_count
        plan = Probing(probes, width) if probes < width else self.all_pairs
        self._probe(min(plan, self.all_pairs, key=self._cost))

    def _probes_for_few(self, times_helped: int) -> int:
        return self.done.probes * MORE_PROBES_FOR_FEW ** (times_helped + 1)

    def cost_of_helping(self, row_count: int, times_helped: int) -> float:
        count = self.cells.cell_count
        if (probes := self._probes_for_few(times_helped)) >= count:
            return math.inf
        compared = probes * self.cell_size
        copied = min(compared, self.costs.base_count / row_count)
        return (count + compared + COPYING * copied) * self.costs.pair

    def help_rows(self, rows: np.ndarray, times_helped: int) -> None:
        self.cells.probe(range(self._probes_for_few(times_helped)), self.cells.cell_count, rows)

    def fill_short_lists(self) -> None:
        if len(rows := np.flatnonzero(self.steps.entries_at(self.others - 1) == EMPTY)):
            self.steps.compare_all(rows=rows.astype(np.uint32))

    def summary(self) -> str:
        if self.done == self.all_pairs:
            return "comparing all pairs on short codes"
        probed = f"probing {self.done.probes + 1} of {self.cells.cell_count} cells"
        return f"{probed} and {self.rounds} rounds of exploring"
