"""The maps: each node's caption, picture and weights."""

from io import BytesIO
from typing import Any

import numpy as np

from clasm.core.schema import Schema
from clasm.run.maps import ActionMap
from clasm.run.record import Record
from clasm.views.lexicon import encoded
from clasm.views.pictures import pictures
from clasm.views.sheets import captions, is_numeric, sources, title

NEAR_ZERO = 0.1  # smaller weights are left out
MOST_NODES = 50_000
MOST_WEIGHTS = 600_000  # later maps are drawn without theirs


class Atlas:
    """The maps that a page has room for: first those of primitive actions and of low levels."""

    def __init__(self, model: Record) -> None:
        self.model, self._sources, goals = model, sources(model), model.vocabulary.goals
        cited = {id(found) for found, _ in self._sources.values()}
        maps = sorted(model.maps, key=lambda m: (m.action in goals, m.level, id(m) not in cited))
        self.maps = maps[: MOST_NODES // maps[0].hits.size] if maps else []
        self._places = {id(found): place for place, found in enumerate(self.maps)}

    def nodes(self, schema: Schema) -> list[int]:
        """The map that a schema was read off, and then its nodes. Nothing if that is not here."""
        found, nodes = self._sources.get(id(schema), (None, ()))
        return [self._places[id(found)], *nodes] if id(found) in self._places else []

    def to_json(self) -> dict[str, Any]:
        packed, weights = [], 0
        for found in self.maps:
            packed.append(_map(self.model, found))
            if weights < MOST_WEIGHTS:
                packed[-1]["weights"] = own = _weights(found)
                weights += own["ends"][-1]
        ground = (self.model.items_in(found) for found in self.maps if not found.items)
        return {"maps": packed, "groundItems": max(ground, key=len, default=())}


def _map(model: Record, found: ActionMap) -> dict[str, Any]:
    packed = {
        "title": title(found),
        "hits": found.hits.ravel().tolist(),
        "captions": captions(model, found),
        "numeric": is_numeric(model, found),
        "items": found.items or len(model.items_in(found)),  # so many of the ground items
    }
    if drawn := pictures(model, found):
        shape = drawn.pixels.shape[2] / drawn.pixels.shape[1]
        packed["pictures"] = {"png": _png(drawn.pixels), "shape": shape, "legend": drawn.legend}
    return packed


def _weights(found: ActionMap) -> dict[str, Any]:
    """Node after node: where its weights end, their places in its vector, and their sizes."""
    weights = found.weights.astype(np.float32).reshape(found.hits.size, -1)
    kept = abs(weights) >= NEAR_ZERO
    return {
        "ends": np.cumsum(kept.sum(axis=1)).tolist(),
        "places": encoded(np.nonzero(kept)[1].astype("<u2")),
        "percents": encoded(np.round(100 * weights[kept]).astype(np.int8)),
    }


def _png(pixels: np.ndarray) -> str:
    """The nodes, one below another."""
    from PIL import Image

    file = BytesIO()
    Image.fromarray(np.concatenate(pixels)).save(file, "PNG")
    return encoded(file.getvalue())
