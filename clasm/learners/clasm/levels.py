"""The level loop: encode, train, harvest, refine, reify."""

from collections.abc import Iterator

from clasm.data.experience import Experience
from clasm.induction.dataset import Dataset
from clasm.induction.maps import Harvest, check_map_size, train_map
from clasm.learners.base import Progress
from clasm.learners.clasm.methods import Method, PublishedMethod
from clasm.learners.clasm.refined_method import RefinedMethod
from clasm.learners.clasm.settings import Settings
from clasm.learners.threads import thread_pool
from clasm.model.model import Model


def learn_levels(
    settings: Settings, progress: Progress, experience: Experience, start: Model | None
) -> Iterator[Model]:
    """Yield the model after each level that follows `start`, as `settings` ask for."""
    with thread_pool(settings.threads) as map_function:
        method_class = PublishedMethod if settings.published else RefinedMethod
        method = method_class(settings, experience, start, map_function)
        model = method.first_model
        while method.has_new_steps or settings.needs_level(model):
            model = method.grow_model(model, lambda below: learn_level(method, below, progress))
            progress("hidden state", 0, 1)
            model = method.reify(model)
            yield model


def learn_level(method: Method, below: Model, progress: Progress) -> Model:
    """Return the model of the levels `below` and one more, by `method`."""
    settings = method.settings
    level = method.encode(below)

    def harvest_map(dataset: Dataset) -> Harvest:
        changes = level.get_changes(dataset)
        trained = train_map(dataset, settings.map_settings, below.levels + 1, changes)
        return Harvest(trained, settings.threshold)

    for datasets in level.list_stages():
        check_map_size(datasets, settings.side)
        harvests = []
        for harvest in method.map_function(harvest_map, datasets if settings.use_maps else []):
            harvests.append(harvest)
            progress(f"level {method.level_number(below)}", len(harvests), len(datasets))
        level.refine_stage(datasets, harvests)
    model = method.select(level, below)
    if model is None:  # the residuals called for further features, such as a threshold
        return learn_level(method, method.first_model, progress)
    return model
