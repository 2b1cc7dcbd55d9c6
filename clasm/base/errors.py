"""The error for a user's mistake, and the limits that input is held to."""

from collections.abc import Iterable
from shlex import quote

LIMITS = {
    "items": 20_000,
    "actions": 5_000,
    "nodes in a map": 10_000,
    "weights in a level's maps": 250_000_000,
    "cells in a sweep": 100_000,
    "steps": 100_000_000,
    "steps times items": 4_000_000_000,
    "cells in a .POMDP table": 50_000_000,
}


class ClasmError(ValueError):
    """A problem with the input. The message names the cause."""


class Unclear(ClasmError):
    """A column of a log can be read in more than one way. Each keyword is a way, and says when."""

    def __init__(self, column: str, cause: str, **ways: str) -> None:
        options = (f"--column {quote(f'{column}={way}')} {when}" for way, when in ways.items())
        super().__init__(f"column {column!r} {cause}. Pass {', or '.join(options)}.")


class UnseenValue(ClasmError):
    """A condition names a value that its sensor never had."""


class NoPlan(ClasmError):
    """No plan was found. `exhausted` says whether the search ran out of budget first."""

    def __init__(self, message: str, exhausted: bool = False) -> None:
        super().__init__(message)
        self.exhausted = exhausted


def check_limit(what: str, count: int, advice: str = "") -> None:
    if count > LIMITS[what]:
        raise ClasmError(
            f"{count:,} {what} is past the limit of {LIMITS[what]:,}. {advice}".strip()
        )


def some(names: Iterable[object], most: int = 8) -> str:
    """The first few names, for a message."""
    listed = [str(name) for name in names]
    more = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + more


def printable(text: str) -> str:
    """Text with its control characters spelled out, so that a name cannot steer the terminal."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    )
