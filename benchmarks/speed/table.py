"""The rows of the speed tables, in Markdown."""

from typing import NamedTuple

from measure import Timing


class Row(NamedTuple):
    """A job beside a peer's, in one case or several. `target` is the least ratio of the peer's time to ours."""

    what: str
    peer: str
    #: Our timing and the peer's, for each case.
    cases: list[tuple[Timing, Timing]]
    target: float | None = None
    #: What both sides achieved, to show that no speed is bought with worse answers.
    quality: str = ""

    COLUMNS = ("What", "Beside", "Ours", "Peer", "Faster", "Target", "Peak MiB, ours / peer", "Result")

    def cells(self) -> list[str]:
        ours, peers = zip(*self.cases, strict=True)
        ratios = [(peer.seconds / own.seconds, peer.finished) for own, peer in self.cases]
        return [
            self.what,
            self.peer,
            *(span([(t.seconds, t.finished) for t in side], duration) for side in (ours, peers)),
            span(ratios, lambda ratio: f"{rounded(ratio)}x"),
            self._verdict([ratio for ratio, _ in ratios]),
            " / ".join(filter(None, (_memory(side) for side in (ours, peers)))),
            self.quality,
        ]

    def _verdict(self, ratios: list[float]) -> str:
        if self.target is None:
            return ""
        misses = sum(ratio < self.target for ratio in ratios)
        verdict = f"**missed** in {misses} of {len(ratios)}" if len(ratios) > 1 else "**missed**"
        return f"{self.target:.2g}x: {verdict if misses else 'met'}"


class Growth(NamedTuple):
    """A job without a peer, at its usual size and with each of three sizes ten times as large."""

    what: str
    usual: Timing
    larger: list[Timing | None]

    COLUMNS = ("What", "Usual", "10x the evaluations", "10x the variables", "10x the population")

    def cells(self) -> list[str]:
        return [self.what, *(_cost(timing) if timing else "" for timing in [self.usual, *self.larger])]


def rounded(number: float) -> str:
    return f"{number:,.0f}" if number >= 99.5 else f"{number:.3g}"


def duration(seconds: float) -> str:
    return f"{rounded(seconds)} s" if seconds >= 1 else f"{rounded(1000 * seconds)} ms"


def span(values: list[tuple[float, bool]], text=rounded) -> str:
    """From the least to the greatest. A value paired with False is only a lower bound."""
    ends = [text(value) if exact else f"over {text(value)}" for value, exact in (min(values), max(values))]
    return " to ".join(dict.fromkeys(ends))


def _cost(timing: Timing) -> str:
    seconds = duration(timing.seconds)
    return f"{seconds}, {timing.mib:,.0f} MiB" if timing.finished else f"over {seconds}"


def _memory(timings: list[Timing]) -> str:
    """That of the largest case."""
    known = [timing.mib for timing in timings if timing.mib is not None]
    return rounded(round(max(known), 1)) if known else ""
