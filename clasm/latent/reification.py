"""The reification of synthetic items at the end of a level."""

from collections.abc import Callable, Iterable

import numpy as np

from clasm.data.experience import Experience
from clasm.latent.action_sequences import SequenceProposer
from clasm.latent.budget import Budget
from clasm.latent.constants import MAX_STEP_COUNT
from clasm.latent.groups import GroupSearch
from clasm.latent.proposals import Proposer
from clasm.latent.residuals import Residuals
from clasm.latent.targets import PredictionTarget
from clasm.latent.trial_items import (
    TrialProposer,
    drop_unused_items,
)
from clasm.model.model import Model


def reify_items(
    model: Model,
    experience: Experience,
    *,
    effort: float,
    seed: int,
    is_last_level: bool,
    has_new_steps: bool,
    map_function: Callable,
) -> Model:
    """Return `model` with the synthetic items that explain its residuals on `experience`.

    The setters of graded items belong to the next level, which must list them among its schemas.
    A hidden state may depend on a threshold that no schema needed. The result then has one more
    sensor, and the caller must align `experience` with its vocabulary again.

    Parameters
    ----------
    model
        The model after its last level's schemas were selected.
    experience
        The denoised steps, aligned with the sensors of `model`.
    effort
        Multiplies the budget of the search for graded items.
    seed
        With the level, decides every random choice.
    is_last_level
        If true, only action sequences are added, since they bring their own schemas.
    has_new_steps
        If false, only trial items are added, since an earlier level searched these steps for the
        other kinds.
    map_function
        Like `map`; it may run its calls in parallel.
    """
    residuals = Residuals(model, experience)
    if has_new_steps:
        sensors = range(len(residuals.sensors))
        residuals = add_accepted_items(SequenceProposer(residuals), residuals, sensors)
    if is_last_level:
        return residuals.model
    if has_new_steps:
        residuals = add_graded_items(residuals, effort, seed, map_function)
    item_count = len(residuals.model.synthetic_items)
    proposer = TrialProposer(residuals)
    residuals = add_accepted_items(proposer, residuals, list(proposer.pairs))
    return drop_unused_items(residuals, item_count)


def add_accepted_items(
    proposer: Proposer, residuals: Residuals, sensors: Iterable[int]
) -> Residuals:
    """Return `residuals` with the items of each accepted proposal of `proposer` for `sensors`."""
    model = residuals.model
    for sensor in sensors:
        for proposal in proposer.propose(PredictionTarget.from_sensors(residuals, [sensor])):
            if proposal.is_accepted:
                model = proposal.add_items(model)
    return residuals.replace_model(model)


def add_graded_items(
    residuals: Residuals, effort: float, seed: int, map_function: Callable
) -> Residuals:
    """Return `residuals` with the groups of graded items that its latest steps support."""
    budget = Budget(effort)
    step_count = budget.scale_limit(MAX_STEP_COUNT)
    latest = residuals
    if len(residuals.experience) > step_count:
        latest = Residuals(residuals.model, residuals.experience[-step_count:])
    rng = np.random.default_rng([seed, residuals.model.levels])
    model = GroupSearch(latest, budget, rng, map_function).add_groups()
    budget.log_omissions()
    return residuals.replace_model(model)
