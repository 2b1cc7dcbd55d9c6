"""A comparison as a page."""

from clasm.report.comparison import Comparison
from clasm.report.matching import MEANINGS
from clasm.views.lexicon import Lexicon
from clasm.views.pages import html_page


def comparison_page(comparison: Comparison) -> str:
    lexicon, pairs = Lexicon(), []
    for (run, against), matches in comparison.matches.items():
        lexicon.learn(comparison.vocabularies[run], (found.schema for found in matches))
        claims = [
            (
                found.kind,
                lexicon.literal(found.result),
                lexicon.schema(found.schema),
                found.other and lexicon.schema(found.other),
            )
            for found in sorted(matches, key=lambda m: (not m.result.on, -m.schema.confidence))
        ]
        pairs.append({"run": run, "against": against, "claims": claims})
    data = {
        "basis": comparison.basis,
        "warning": comparison.warning,
        "runs": list(comparison.runs),
        "measures": comparison.rows(),
        "kinds": MEANINGS,
        "pairs": pairs,
        "lexicon": lexicon.to_json(),
    }
    return html_page("Comparison", "comparison.html", ["comparison"], data)
