"""The limits on the search for hidden state, and the warning when one of them cuts it short."""

import logging
from dataclasses import dataclass, field


@dataclass
class Budget:
    """`effort` multiplies every limit, and `omissions` describes the work that they prevented."""

    effort: float = 1.0
    omissions: list[str] = field(default_factory=list)

    def scale_limit(self, limit: int) -> int:
        """Return `limit` times the effort, and at least 1."""
        return max(1, round(limit * self.effort))

    def log_omissions(self) -> None:
        """Log one warning that lists `omissions`, if there are any."""
        if self.omissions:
            logging.getLogger("clasm").warning(
                "The search for hidden state spent its budget, and left %s. "
                "`--effort %g` (in Python, `effort`) doubles the budget.",
                " and ".join(dict.fromkeys(self.omissions)),
                2 * self.effort,
            )
