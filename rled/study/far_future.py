"""A discount that looks far beyond the episodes' records."""

from rled.data.findings import Finding, Severity
from rled.study.episodes import Episodes

_MOSTLY_UNSEEN = 0.8


def on_far_future(episodes: Episodes) -> list[Finding]:
    if episodes.unseen_future <= _MOSTLY_UNSEEN or episodes.schema.horizon:
        return []
    message = (
        f"gamma={episodes.gamma:g} looks far beyond the episodes: {episodes.unseen_future:.0%} of the discounted "
        "return lies after their records stop, so only a model can give it, and intervals may be very wide"
    )
    length = episodes.log.gaps.sum() / len(episodes.starts)
    advice = f"--gamma {_suited(length):.10g} looks about as far ahead as they go"
    return [Finding("far_future", Severity.WARNS, "gamma", message, advice)]


def _suited(length: float) -> float:
    """The γ under which a fifth of the return lies beyond that `length`, to one digit of 1 − γ."""
    loss = 1 - (1 - _MOSTLY_UNSEEN) ** (1 / max(length, 1e-9))
    return max(1 - float(f"{loss:.1g}"), 0.1)
