"""Which of a run's model replies make up its answer."""

from collections.abc import Sequence

from agentic_chaos.chaos.attempt import Attempt
from agentic_chaos.protocols.identity import opening
from agentic_chaos.search.answer import Said
from agentic_chaos.search.quotes import was_printed


def what_was_said(attempts: Sequence[Attempt]) -> Said:
    """Of conversations held at once, any may end last, so each one's last reply counts.

    So does each reply to a last request that was sent several times.
    """
    replies = {each: each.model_reply for each in attempts if each.model_reply}
    if not replies:
        return Said(())
    conversations: dict[str, list[Attempt]] = {}
    for attempt in replies:
        conversations.setdefault(opening(attempt.call), []).append(attempt)
    latest = list(replies)[-1]
    own = conversations[opening(latest.call)]
    asked = latest.call.body.decode(errors="replace")
    endings = {
        other[-1].call.body
        for other in conversations.values()
        if other is own or (_ran_beside(other, own) and not was_printed(replies[other[-1]], asked))
    }
    last = [each for each in replies if each.call.body in endings]
    return Said(
        [replies[each] for each in last],
        [reply for each, reply in replies.items() if each not in last],
        len({each.call.request.lane for each in attempts}) == 1 and len(last) == 1,
    )


def _ran_beside(other: Sequence[Attempt], own: Sequence[Attempt]) -> bool:
    last = other[-1]
    overlaps = last.ended is None or last.ended > own[0].started
    return overlaps or last.call.request.lane != own[-1].call.request.lane
