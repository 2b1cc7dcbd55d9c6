"""Arguments and options that several commands share."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from clasm.base.errors import ClasmError, printable
from clasm.sources import WORLD_STEPS

WORLD_HELP = "A built-in world (microworld, taxi, ...), a .POMDP file, or gym:ID."

Source = Annotated[str, Argument(help=f"A log file, or a world. {WORLD_HELP}")]
World = Annotated[str, Argument(help=WORLD_HELP)]
Run = Annotated[Path, Argument(help="A run folder that `clasm learn` wrote.")]
Steps = Annotated[
    int | None, Option(min=1, help=f"Steps to take in a world [default: {WORLD_STEPS}].")
]
Seed = Annotated[int, Option(min=0, help="Seed for everything random.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace --out if it exists.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
ActionColumn = Annotated[str | None, Option("--action", help="The log's column of actions.")]
EpisodeColumn = Annotated[str | None, Option("--episode", help="The log's column of episodes.")]
Ignore = Annotated[list[str] | None, Option(help="Columns to leave out: a,b or repeat the option.")]
Keep = Annotated[
    list[str] | None, Option(help="Columns that are sensors, whatever they look like.")
]
Column = Annotated[
    list[str] | None,
    Option(
        help="NAME=HOW. HOW is sensor, binary, category, number, action, episode, clock, reward, "
        "end, limit, ignored or next:NAME."
    ),
]
Missing = Annotated[list[str] | None, Option(help="A text that means Unknown, such as NA.")]
Masked = Annotated[
    bool, Option("--masked", help='Take only actions that info["action_mask"] allows.')
]
Alignment = Annotated[
    str | None, Option(help="A row's action is the `next` one, or the `previous`.")
]


def say(message: str) -> None:
    """Write to standard error. Messages quote users' text, which must not steer the terminal."""
    lines = (printable(line) for line in message.split("\n"))
    print(*lines, sep="\n", file=sys.stderr)


def log_options(
    action: str | None,
    episode: str | None,
    ignore: list[str] | None,
    alignment: str | None,
    column: list[str] | None = None,
    missing: list[str] | None = None,
    keep: list[str] | None = None,
) -> dict[str, Any]:
    """The given options, as `read_log` takes them."""
    if odd := [given for given in column or () if "=" not in given]:
        raise ClasmError(f"--column takes NAME=HOW, such as won=end, not {odd[0]!r}.")
    options = {
        "action": action,
        "episode": episode,
        "ignore": [name for names in ignore or () for name in names.split(",")],
        "keep": [name for names in keep or () for name in names.split(",")],
        "columns": dict(given.rsplit("=", 1) for given in column or ()),
        "missing": missing,
        "alignment": alignment,
    }
    return {name: value for name, value in options.items() if value}
