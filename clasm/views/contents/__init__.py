"""What a run's page holds: a module for each of its parts, beside the script that draws it."""

from clasm.run.examples import Examples
from clasm.run.record import Record
from clasm.views.contents.hidden import hidden_part
from clasm.views.contents.maps import Atlas
from clasm.views.contents.run import run_part
from clasm.views.contents.schemas import schemas_part
from clasm.views.contents.steps import Glossary, what_if_part
from clasm.views.lexicon import Lexicon
from clasm.views.pages import html_page, source_name

SCRIPTS = "list chains schema maps node states whatif hidden machine run report"


def run_page(model: Record, examples: Examples) -> str:
    """One file that works offline."""
    lexicon, glossary, atlas = Lexicon(), Glossary(), Atlas(model)
    lexicon.learn(model.vocabulary, model.schemas)
    data = schemas_part(model, examples, lexicon, glossary, atlas)
    data |= {
        "whatIf": what_if_part(model, examples.what_if, lexicon, glossary),
        "hidden": hidden_part(model, examples.timeline, lexicon, glossary),
        "run": run_part(model),
    }
    data |= atlas.to_json() | glossary.to_json() | {"lexicon": lexicon.to_json()}
    title = f"Schemas from {source_name(model.training.source or 'experience')}"
    return html_page(title, "report.html", SCRIPTS.split(), data)
