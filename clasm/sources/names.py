"""What a column's name proposes. The data must agree before any of it counts."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

ID = "(_?(id|idx|index|no|nr|num|number|count|key|name|uuid))"
WHOSE = "((is|has|was|episode|ep|game|env|trial)_)*"
FLAG = "(_(flag|state|step|t))?"
PROPOSALS = {
    "episode": rf"(episodes?|eps?|trial|traj|trajectory|rollout){ID}?",
    "group": rf"(run|session|game|match|round|trace|case|sequence|participant|subject|user|env"
    rf"|worker|seed|connection|block){ID}?|(.+_)?(id|uuid)",
    "first": r"(is_)?(first|reset|new_episode|(episode_)?starts?)",
    "last": r"is_last",  # RLDS pads the action on this row
    "end": rf"{WHOSE}(terminals?|terminated|terminations?|term|end|ended|absorbing){FLAG}",
    "done": rf"{WHOSE}(dones?|finished|over|gameover|end_of_episode|eoe|last|final){FLAG}",
    "limit": rf"{WHOSE}(time_limit_)?(truncated|truncations?|trunc|timed?_?outs?|time_limit){FLAG}",
    "total": r"(total|cum|cumulative|episode|ep)_(rewards?|returns?)|returns?",
    "reward": r"(.+_)?(rewards?|rews?|rwd|payoff|reinforcement)(_(t|t1|value|signal|received))?",
    "clock": rf"t|ts|.+_at|(.+_)?(time_?stamp|(date_?)?time|date|(time_?)?steps?|frame|tick|clock"
    rf"|seconds|elapsed){ID}?(_(m?s|sec|utc))?",
}
BEFORE = "before|prev|previous|old|pre|from|current|curr|cur|last|start|t"
AFTER = r"next|nxt|after|new|post|prime|to|end|result|t\+1|t_?plus_?1|tp1|t_?1"
PLAINLY_PAIRED = ("next", "nxt", "after", "prime", "'")


def words(name: str) -> str:
    """`episodeID`, `Episode ID` and `episode.id` as `episode_id`."""
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name))).lower()


@cache
def proposal(name: str) -> str | None:
    spelled = words(name.replace("#", " no"))
    return next((kind for kind, form in PROPOSALS.items() if re.fullmatch(form, spelled)), None)


def pairs(names: Iterable[str]) -> dict[str, tuple[str, str, bool]]:
    """For each sensor with a column before and one after: both, and whether the names are plain."""
    found: dict[str, dict[int, tuple[str, str, str]]] = defaultdict(dict)
    for name in names:
        found[words(name) or name].setdefault(0, (name, name, ""))
        for rank, marks in ((-1, BEFORE), (1, AFTER)):
            if (marked := _marked(name, marks, primes=rank > 0)) and marked[0]:
                found[words(marked[0]) or marked[0]][rank] = name, *marked
    paired: dict[str, tuple[str, str, bool]] = {}
    for ranks in found.values():
        if len(ranks) > 1:
            (before, *_), (after, stem, mark) = (ranks[rank] for rank in sorted(ranks)[-2:])
            if before != after:
                paired[ranks.get(0, (stem,))[0]] = before, after, mark in PLAINLY_PAIRED
    return paired


def _marked(name: str, marks: str, primes: bool) -> tuple[str, str] | None:
    """A name without its mark of time, and the mark."""
    edge = r"(?:[\W_]|(?<=[a-z])(?=[A-Z]))"
    forms = [
        rf"{edge}+(?i:({marks}))[)\]]?$",
        rf"^(?i:({marks})){edge}+",
        rf"{edge}(?i:({marks}))(?=[\W_])",
        *([r"(')$", r"(')(?=_\d+$)", r"(?i)^(next)", r"(?i)(next)$"] if primes else []),
    ]
    match = next(filter(None, (re.search(form, name) for form in forms)), None)
    return match and (name[: match.start()] + name[match.end() :], match[1].lower())
