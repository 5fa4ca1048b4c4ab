"""The chart of a suite's speed-ups."""

from collections.abc import Collection
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from bench.ranking import ours, rival
from bench.spec import Outcome

FASTER, SLOWER, GREY = "#2a6fb0", "#c8553d", "#555555"
TICKS = (0.01, 0.1, 0.2, 0.5, 1, 2, 3, 5, 10, 20, 50, 100, 1000)


def draw_ratios(title: str, outcomes: Collection[Outcome], path: Path) -> None:
    """Draw one bar for each job that both we and a peer finished. Bars begin at a tie."""
    jobs, ratios, labels = [], [], []
    for outcome in outcomes:
        if (own := ours(outcome)) and (peer := rival(outcome)):
            jobs.append(outcome.job.name)
            ratios.append(peer.seconds / own.seconds)
            labels.append(f"{ratios[-1]:.2f}×  {peer.contender.name}")

    figure = Figure(figsize=(8, 1.1 + 0.3 * len(jobs)), layout="constrained")
    ax = figure.subplots()
    colours = [FASTER if ratio >= 1 else SLOWER for ratio in ratios]
    ax.barh(jobs, [ratio - 1 for ratio in ratios], 0.65, left=1, color=colours)
    ax.secondary_yaxis("right").set_yticks(range(len(jobs)), labels, fontsize=9)
    ax.axvline(1, color=GREY, linewidth=1)
    # On a logarithmic scale one long bar leaves the others readable, and a loss mirrors a gain.
    ax.set_xscale("log")
    ax.set_xticks(TICKS, [f"{tick:g}×" for tick in TICKS])
    ax.xaxis.set_minor_locator(NullLocator())
    ax.set_xlim(min([1, *ratios]) / 1.1, max([3, *ratios]) * 1.1)
    ax.set_axisbelow(True)
    ax.grid(axis="x", color="#dddddd")
    ax.set_xlabel("Times as fast as the named peer (logarithmic scale)")
    figure.suptitle(f"{title}: boostcore against the fastest peer of equal accuracy")
    ax.set_ylim(len(jobs) - 0.4, -0.6)
    for side in (ax, *ax.child_axes):
        side.tick_params(axis="y", length=0)
        side.spines[["top", "left", "right"]].set_visible(False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "boostcore"}):
        figure.savefig(path, metadata={"Date": None})
