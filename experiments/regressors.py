"""The peers for numbers. Each learns every sensor's change from the sensors and the action."""

import warnings
from collections.abc import Callable

import numpy as np
from lineartree import LinearTreeRegressor
from pysindy import STLSQ, PolynomialLibrary
from sklearn.base import BaseEstimator
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.validation import validate_data


class Line(BaseEstimator):
    """Least squares without scikit-learn's checks, which would take most of a tree's time."""

    fit_intercept = True  # by which linear-tree knows a linear model

    def fit(self, inputs, targets, sample_weight=None):
        table = np.column_stack([inputs, np.ones(len(inputs))])
        self.sizes_ = np.linalg.lstsq(table.T @ table, table.T @ targets)[0]
        return self

    def predict(self, inputs):
        return inputs @ self.sizes_[:-1] + self.sizes_[-1]


class ModelTree(LinearTreeRegressor):
    """linear-tree 0.3.5 calls a method that scikit-learn has since made a function."""

    def _validate_data(self, *arrays, force_all_finite=True, **options):
        return validate_data(self, *arrays, **options)


def mlp(width: int, seed: int) -> BaseEstimator:
    return MLPRegressor(
        hidden_layer_sizes=(width, width), alpha=1e-5, max_iter=200, tol=1e-6, random_state=seed
    )


def boosting(leaves: int, seed: int) -> BaseEstimator:
    one = HistGradientBoostingRegressor(
        max_iter=500, max_leaf_nodes=leaves, min_samples_leaf=5, random_state=seed
    )
    return MultiOutputRegressor(one)


def sindy(degree: int, seed: int) -> BaseEstimator:
    return make_pipeline(
        PolynomialLibrary(degree),
        FunctionTransformer(np.asarray),
        STLSQ(threshold=1e-4, alpha=1e-6),
    )


def model_tree(depth: int, seed: int) -> BaseEstimator:
    one = ModelTree(Line(), max_depth=depth, max_bins=10, min_samples_leaf=30, criterion="rmse")
    return MultiOutputRegressor(one)


# Each peer, and the values of its main setting to choose among.
PEERS: dict[str, tuple[Callable[[int, int], BaseEstimator], tuple[int, ...]]] = {
    "MLP": (mlp, (32, 64)),
    "boosting": (boosting, (31, 63)),
    "PySINDy": (sindy, (2, 3, 4)),
    "model tree": (model_tree, (3, 5)),
}


def fitted(name: str, setting: int, seed: int, inputs: np.ndarray, changes: np.ndarray) -> Callable:
    """A function from inputs to changes. Both are standardised for the peer."""
    scaled = make_pipeline(StandardScaler(), PEERS[name][0](setting, seed))
    with warnings.catch_warnings(action="ignore"):  # of stopping at the last epoch
        whole = TransformedTargetRegressor(scaled, transformer=StandardScaler())
        return whole.fit(inputs, changes).predict
