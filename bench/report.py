"""Outcomes as Markdown, and the benchmark pages in the docs."""

import os
import platform
import re
from collections.abc import Collection, Mapping
from pathlib import Path

import psutil
from tabulate import tabulate

from bench.chart import draw_ratios
from bench.ranking import is_worse, ours, peers_by_speed, rival
from bench.spec import THREADS, Outcome, Result, Suite

PAGE = Path(__file__).resolve().parents[1] / "docs" / "benchmarks.md"


def duration(seconds: float) -> str:
    if seconds >= 100:
        return f"{seconds:,.0f} s"
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def table(rows: list[dict[str, str]]) -> str:
    return tabulate(rows, headers="keys", tablefmt="github", disable_numparse=True)


def job_details(outcome: Outcome) -> str:
    """Every contender's figures on one job."""
    heading = f"**{outcome.job.name}**: {outcome.job.description}"
    if outcome.skipped:
        return f"{heading}. Skipped: {outcome.skipped}."
    rows = [
        {
            "Contender": result.contender.name + (" (earlier run)" if result.reused_from else ""),
            "Time": duration(result.seconds),
            "Runs": str(result.runs),
            "Loss": f"{result.loss:.5g}",
            "Peak MB": f"{result.megabytes:,.1f}",
            **{name: _figure(value) for name, value in result.figures.items()},
        }
        for result in sorted(outcome.results.values(), key=lambda result: result.seconds)
    ]
    rows += [{"Contender": name, "Time": reason} for name, reason in outcome.failures.items()]
    return f"{heading}\n\n{table(rows)}"


def overview(outcomes: Collection[Outcome]) -> str:
    """One row for each job: our figures, then its rival's."""
    return table([_overview_row(outcome) for outcome in outcomes])


def _overview_row(outcome: Outcome) -> dict[str, str]:
    own, peer = ours(outcome), rival(outcome)
    pair = [own, peer]
    return {
        "Job": outcome.job.name,
        "Speed-up": f"**{peer.seconds / own.seconds:.2f}×**" if own and peer else "",
        "Peer": peer.contender.name if peer else "",
        "Time": " / ".join(duration(side.seconds) if side else "–" for side in pair),
        "Loss": " / ".join(f"{side.loss:.5g}" if side else "–" for side in pair),
        "Peak MB": " / ".join(f"{side.megabytes:,.1f}" if side else "–" for side in pair),
        "Notes": "; ".join(_notes(outcome, own, peer)),
    }


def _notes(outcome: Outcome, own: Result | None, peer: Result | None) -> list[str]:
    notes = ["skipped"] if outcome.skipped else []
    notes += [f"{name} {reason}" for name, reason in outcome.failures.items()]
    if own and peer:
        fastest = peers_by_speed(outcome)[0]
        if fastest is not peer:
            ratio = fastest.seconds / own.seconds
            notes.append(f"{ratio:.2f}× the less accurate {fastest.contender.name}")
        if all(is_worse(one, own) for one in peers_by_speed(outcome)):
            notes.append("no peer is within 1% of our loss")
        if is_worse(own, peer):
            notes.append("**our loss is over 1% worse**")
    return notes


def conditions() -> str:
    """Describe this run, in words that follow "measured"."""
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"with {THREADS} threads on {cpu[1] if cpu else platform.machine()} "
        f"({os.cpu_count()} logical cores, {psutil.virtual_memory().total / 2**30:.0f} GiB), "
        f"Python {platform.python_version()}"
    )


def _results(outcomes: Collection[Outcome]) -> list[Result]:
    return [result for outcome in outcomes for result in outcome.results.values()]


def environment(outcomes: Collection[Outcome]) -> str:
    import boostcore

    peers = {
        f"{result.contender.package} {result.version}"
        for result in _results(outcomes)
        if not result.contender.is_ours
    }
    versions = f" Peers: {', '.join(sorted(peers))}." if peers else ""
    return f"Measured {conditions()} and boostcore's `{boostcore.isa.ACTIVE}` build.{versions}"


def reuse_note(outcomes: Collection[Outcome]) -> str:
    """Name the peers whose figures come from an earlier run, and say how that was measured."""
    peers_by_run: dict[str, set[str]] = {}
    for result in _results(outcomes):
        if result.reused_from:
            peers_by_run.setdefault(result.reused_from, set()).add(result.contender.name)
    return " ".join(
        f"**Not measured side by side:** the figures of {', '.join(sorted(names))} come from an "
        f"earlier run, measured {run}."
        for run, names in peers_by_run.items()
    )


def suite_overview(suite: Suite, outcomes: Mapping[str, Outcome]) -> str:
    body = suite.overview(outcomes) if suite.overview else overview(outcomes.values())
    return _paragraphs(body, reuse_note(outcomes.values()))


def _paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def replace_section(page: str, name: str, body: str) -> str:
    """Put ``body`` between the suite's markers, which are appended if they are new."""
    begin, end = f"<!-- begin {name} -->", f"<!-- end {name} -->"
    if begin not in page:
        page += f"\n{begin}{end}\n"
    return f"{page[: page.index(begin)]}{begin}\n{body}\n{page[page.index(end) :]}"


def publish(name: str, suite: Suite, outcomes: Mapping[str, Outcome]) -> None:
    """Rewrite one suite's own page and chart, and its section of the main page."""
    folder, top, chart = PAGE.with_suffix(""), suite_overview(suite, outcomes), ""
    if suite.overview is None:
        draw_ratios(suite.title, outcomes.values(), folder / f"{name}.svg")
        chart = f"![Speed-up over the fastest peer of equal accuracy, by job]({name}.svg)"
    own_page = _paragraphs(
        f"# {suite.title}",
        f"[Benchmarks](../{PAGE.name}#reading-the-tables) explains the columns.",
        chart,
        top,
        suite.summary(outcomes),
        "## Method",
        suite.method.strip(),
        f"{environment(outcomes.values())} Rerun with `python -m bench {name}`.",
        "## Every contender",
        *map(job_details, outcomes.values()),
    )
    link = f"[Method and full tables]({folder.name}/{name}.md)"
    section = _paragraphs(f"## {suite.title}", top, link)
    (folder / f"{name}.md").write_text(f"{own_page}\n", "utf-8")
    PAGE.write_text(replace_section(PAGE.read_text("utf-8"), name, section), "utf-8")
