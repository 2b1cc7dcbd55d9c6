"""Measuring each level's error on steps that were held back."""

from collections.abc import Hashable
from dataclasses import replace

from clasm.core.synthetic import GradedItem
from clasm.core.vocabulary import Vocabulary
from clasm.data.amounts import beyond_unsaid
from clasm.data.experience import Experience
from clasm.data.packed import stretch_of
from clasm.data.sensors import UNKNOWN
from clasm.learners.base import Learner, Progress, quietly
from clasm.model.model import Model

HELD_BACK = 0.2  # of a log, from its end
SHORTEST_LOG = 20
MOST_EXPLAINED = 100  # synthetic items; each takes a pass over the steps
EXPLAINED_STEPS = 10_000


@beyond_unsaid()
def with_held_back(
    model: Model,
    learner: Learner,
    experience: Experience,
    fresh: Experience | None = None,
    progress: Progress = quietly,
) -> Model:
    """`model`, which `learner` made from `experience`, with `held_back` and `insight` filled in.

    Without `fresh` steps, the errors are those of a second model that never saw the log's end.
    """
    judged = model
    if fresh is None:
        if len(experience) < SHORTEST_LOG:
            return model
        cut = round(len(experience) * (1 - HELD_BACK))
        if experience.is_long:  # one stretch tells as much
            cut = max(cut, len(experience) - stretch_of(len(experience.items)))
        fresh = experience[cut:]
        judged = learner.fit(
            experience[:cut], lambda s, *n: progress(f"{s} without the held-back steps", *n)
        ).model_
    return with_scores(model, judged, fresh.aligned(experience.sensors, experience.action_names))


@beyond_unsaid()
def with_scores(model: Model, judged: Model, fresh: Experience) -> Model:
    """`model`, with what `judged` shows on steps that it never saw. They may be the same."""
    if (fresh.after == UNKNOWN).all():
        return model
    scores = tuple(judged.up_to(level).score(fresh) for level in range(1, model.levels + 1))
    used = len(model.vocabulary.enough_for(model.schemas).synthetic_items)
    if not 0 < used <= MOST_EXPLAINED:
        return replace(model, held_back=scores)
    insight = model.explain(fresh[:EXPLAINED_STEPS])
    if judged is not model:
        # The model has seen these steps, so each item's figure is that of its twin, if it has one.
        theirs, mine = _meanings(judged.vocabulary), _meanings(model.vocabulary)
        measured = judged.explain(fresh[:EXPLAINED_STEPS]).removes if theirs else {}
        twins = {theirs[name]: error for name, error in measured.items()}
        removes = {name: twins[mine[name]] for name in insight.removes if mine[name] in twins}
        insight = replace(insight, removes=removes)
    return replace(model, held_back=scores, insight=insight)


def _meanings(vocabulary: Vocabulary) -> dict[str, Hashable]:
    """What each synthetic item stands for, in terms that another model of the same log shares."""
    found: dict[str, Hashable] = {}
    for item in vocabulary.synthetic_items:
        if isinstance(item, GradedItem):
            found[item.name] = tuple(vocabulary.predicted_by(vocabulary.graded[item.group]))
        else:
            sides = item.host.context, item.host.result
            said = (frozenset((found.get(c.item, c.item), c.on) for c in side) for side in sides)
            found[item.name] = item.host.action, tuple(said)
    return found
