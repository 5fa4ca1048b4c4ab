"""Choose the two results that a job's speed-up compares: ours and the rival's."""

from bench.spec import Outcome, Result

LOSS_TOLERANCE, REFERENCE_TOLERANCE = 0.01, 0.005


def is_worse(result: Result, other: Result, tolerance: float = LOSS_TOLERANCE) -> bool:
    return result.loss - other.loss > tolerance * abs(other.loss)


def ours(outcome: Outcome) -> Result | None:
    name = next((entry.name for entry in outcome.job.contenders if entry.is_ours), "")
    return outcome.results.get(name)


def peers_by_speed(outcome: Outcome) -> list[Result]:
    peers = [result for result in outcome.results.values() if not result.contender.is_ours]
    return sorted(peers, key=lambda result: result.seconds)


def rival(outcome: Outcome) -> Result | None:
    """The fastest peer that is about as accurate as the job's reference, or else as we are.

    If none is, it is the fastest of all.
    """
    own, peers = ours(outcome), peers_by_speed(outcome)
    if reference := outcome.results.get(outcome.job.reference):
        accurate = [peer for peer in peers if not is_worse(peer, reference, REFERENCE_TOLERANCE)]
    else:
        accurate = [peer for peer in peers if own and not is_worse(peer, own)]
    return next(iter(accurate or peers), None)
