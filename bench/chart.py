"""The chart of a suite's speed-ups."""

from collections.abc import Collection
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from bench.ranking import ours, rival
from bench.spec import Outcome

FASTER, SLOWER, GREY = "#2a6fb0", "#c8553d", "#555555"


def draw_ratios(title: str, outcomes: Collection[Outcome], path: Path) -> None:
    """Draw one bar for each job that both we and a peer finished."""
    jobs, ratios, labels = [], [], []
    for outcome in outcomes:
        if (own := ours(outcome)) and (peer := rival(outcome)):
            jobs.append(outcome.job.name)
            ratios.append(peer.seconds / own.seconds)
            labels.append(f"{ratios[-1]:.2f}×  {peer.contender.name}")

    figure = Figure(figsize=(8, 1.2 + 0.36 * len(jobs)), layout="constrained")
    ax = figure.subplots()
    bars = ax.barh(jobs, ratios, 0.65, color=[FASTER if ratio >= 1 else SLOWER for ratio in ratios])
    ax.bar_label(bars, labels, padding=5, fontsize=9, bbox={"color": "white", "pad": 1})
    ax.axvline(1, color=GREY, linewidth=1, linestyle="--")
    ax.set_xlim(0, 1.4 * max([1, *ratios]))
    ax.set_xlabel("Times as fast as the named peer (the dashed line is a tie)")
    ax.set_title(f"{title}: boostcore against the fastest peer of equal accuracy", loc="left")
    ax.invert_yaxis()
    ax.tick_params(axis="y", length=0)
    ax.spines[["top", "right"]].set_visible(False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "boostcore"}):
        figure.savefig(path, metadata={"Date": None})
