"""The benchmark's figures, and the verdict on them."""

import dataclasses
import statistics
from typing import Any

from measuring.stencil import Point

MEMORY_TARGET = 1.25  # the most that the client's peak may be over Dask's
HEADER = (
    f"{'':24}{'seconds':>27}{'Harrier over':>16}{'client MiB':>16}\n"
    f"{'':24}{'Harrier':>9}{'Dask':>9}{'Ray':>9}{'Dask':>8}{'Ray':>8}{'Harrier':>9}{'Dask':>7}  verdict"
)


@dataclasses.dataclass
class Row:
    name: str
    targets: dict[str, float | None] = dataclasses.field(default_factory=dict)
    calls: int | None = None
    rounds: dict[str, list[float]] = dataclasses.field(default_factory=dict)  # seconds, for each side
    client_bytes: dict[str, int] = dataclasses.field(default_factory=dict)
    curves: dict[str, list[Point]] = dataclasses.field(default_factory=dict)  # behind a METG, for each side
    failures: list[str] = dataclasses.field(default_factory=list)
    skipped: list[str] = dataclasses.field(default_factory=list)

    def medians(self) -> dict[str, float]:
        return {side: statistics.median(times) for side, times in self.rounds.items()}

    def ratios(self) -> dict[str, float]:
        """Return, for each peer, the median over the rounds of Harrier's time over the peer's in the same round."""
        ours = self.rounds.get("harrier")
        return {
            peer: statistics.median(a / b for a, b in zip(ours, theirs, strict=True))
            for peer, theirs in self.rounds.items()
            if ours and peer != "harrier"
        }

    def misses(self) -> list[str]:
        misses = [
            f"time over {peer}'s is {ratio:.3g}, above {target:.3g}"
            for peer, ratio in self.ratios().items()
            if (target := self.targets.get(peer)) and ratio > target
        ]
        ours, theirs = self.client_bytes.get("harrier"), self.client_bytes.get("dask")
        if ours and theirs and ours > MEMORY_TARGET * theirs:
            misses.append(f"memory over dask's is {ours / theirs:.3g}, above {MEMORY_TARGET}")
        return misses

    def verdict(self) -> str:
        if self.failures:
            return "FAILED"
        if self.misses():
            return "MISSED"
        if not self.rounds:
            return "skipped"
        return "met" if self.targets and self.ratios() else "ok"

    def as_json(self) -> dict[str, Any]:
        derived = {"medians": self.medians(), "ratios": self.ratios(), "misses": self.misses()}
        return {**dataclasses.asdict(self), **derived, "verdict": self.verdict()}

    def __str__(self) -> str:
        medians, ratios = self.medians(), self.ratios()
        mebibytes = {side: size / 2**20 for side, size in self.client_bytes.items()}
        cells = [_cell(medians.get(side), 9, 3) for side in ("harrier", "dask", "ray")]
        cells += [_cell(ratios.get(peer), 8, 3) for peer in ("dask", "ray")]
        cells += [_cell(mebibytes.get("harrier"), 9, 0), _cell(mebibytes.get("dask"), 7, 0)]
        notes = [self.verdict(), *self.failures, *self.misses(), *self.skipped]
        lines = [f"{self.name:24}{''.join(cells)}  {'; '.join(notes)}"]
        if self.calls and medians:
            rates = [_cell(side in medians and self.calls / medians[side], 9, 0) for side in ("harrier", "dask", "ray")]
            lines.append(f"{'  calls a second':24}{''.join(rates)}")
        if self.curves:
            lines += self._curve_lines()
        return "\n".join(lines)

    def _curve_lines(self) -> list[str]:
        sides, medians = ("harrier", "dask", "ray"), self.medians()
        percents = {(side, p.iterations): 100 * p.efficiency for side, curve in self.curves.items() for p in curve}
        lines = [f"{'  in ms':24}" + "".join(_cell(1000 * medians.get(side, 0), 9, 2) for side in sides)]
        for size in sorted({size for _, size in percents}):
            cells = [_cell(percents.get((side, size)), 9, 1) for side in sides]
            lines.append(f"{f'  % of peak at {size:,}':24}{''.join(cells)}")
        return lines


def _cell(value: float | None, width: int, decimals: int) -> str:
    return f"{value:{width},.{decimals}f}" if value else f"{'-':>{width}}"
