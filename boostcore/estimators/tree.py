"""Single decision trees."""

from dataclasses import field
from typing import Any

from boostcore.estimators._base.parameters import (
    allowed_values,
    with_constructor,
)
from boostcore.estimators._forests.cart import CartClassifier, CartRegressor
from boostcore.estimators._forests.parameters import CLASSIFICATION, REGRESSION, TREE
from boostcore.estimators._forests.tree import BaseDecisionTree
from boostcore.estimators._io.saving import stored_as


@stored_as("DecisionTreeClassifier")
@allowed_values(TREE | CLASSIFICATION)
class DecisionTreeClassifier(CartClassifier, BaseDecisionTree):
    """A decision tree whose leaves hold the shares of the classes.

    Parameters
    ----------
    max_depth : int >= 1 or None, default=None
        The maximum number of splits from a tree's root to a leaf.
    min_samples_leaf : int >= 1 or float in (0, 1), default=1
        The minimum number of rows, or share of all rows, in a leaf.
    max_features : int >= 1 or float in (0, 1] or "sqrt" or "log2" or None, default=None
        The number or share of the features that are drawn at each node as candidates.
    max_leaf_nodes : int >= 2 or None, default=None
        The maximum number of leaves in a tree. The best split is made first.
    class_weight : dict or "balanced" or None or list of dict, default=None
        A weight for each class, multiplied by `sample_weight`. "balanced" gives every class the
        same total weight. Several outputs take a dict each.
    criterion : "gini" or "entropy" or "log_loss" or "error", default="gini"
        The impurity that splits lower. "log_loss" is "entropy", and "error" is the weight of the
        misclassified rows.
    ccp_alpha : float in [0, inf), default=0.0
        Subtrees that lower the impurity by no more than this per split are pruned.
    monotonic_cst : array-like or dict or None, default=None
        1 where the prediction, or the second class's probability, may only rise with a feature, -1
        where it may only fall, and 0 elsewhere. A dict names only the constrained columns.
    categorical_features : array-like or "from_dtype" or None, default="from_dtype"
        Names, positions or a mask of numeric columns to treat as categories. Categorical dtypes
        always are.
    column_types : dict or None, default=None
        A type for each column, by name or position, that is to be read otherwise than its values
        suggest: "number", "decimal comma", "datetime", "category", "text", or a date's format such
        as "%d/%m/%Y".
    splitter : "best" or "random", default="best"
        Whether each feature tries every threshold, or one drawn between its extreme values.
    min_samples_split : int >= 2 or float in (0, 1], default=2
        The minimum number of rows, or share of all rows, in a node that may be split.
    min_weight_fraction_leaf : float in [0, 0.5], default=0.0
        The minimum share of the total sample weight in a leaf.
    min_impurity_decrease : float in [0, inf), default=0.0
        A split must lower the impurity, averaged over all rows, by at least this.
    n_jobs : int or None, default=None
        The number of threads. None and -1 mean up to all usable cores. It never changes the result.
    random_state : int in [0, 4294967295] or RandomState or None, default=None
        The seed of every random draw.

    Attributes
    ----------
    tree_ : boostcore.model.structure.TreeStructure
        The nodes, as read-only arrays with scikit-learn's names.
    max_features_ : int
        The number of features that are drawn at each node.
    classes_ : ndarray or list of ndarray
        The class labels in the order of `predict_proba`, or those of each output.
    n_classes_ : int or list of int
        The number of classes, or that of each output.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each feature's share of the fall in impurity.
    n_outputs_ : int
        The number of columns of `y`.
    column_readings_ : dict
        How each column was read, and what is derived from it.
    n_features_in_ : int
        The number of columns of the fitted table.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they had any.

    Examples
    --------
    >>> from boostcore import DecisionTreeClassifier
    >>> X = [[age, town] for age in range(20, 70) for town in ("Bath", "Ely")]
    >>> y = ["yes" if age >= 45 else "no" for age, town in X]
    >>> model = DecisionTreeClassifier(max_depth=2).fit(X, y)
    >>> model.predict([[25, "Ely"], [65, "Bath"]]).tolist()
    ['no', 'yes']
    """


@stored_as("DecisionTreeRegressor")
@allowed_values(TREE | REGRESSION)
@with_constructor
class DecisionTreeRegressor(CartRegressor, BaseDecisionTree):
    """A decision tree whose leaves hold the mean or median target.

    Parameters
    ----------
    max_depth : int >= 1 or None, default=None
        The maximum number of splits from a tree's root to a leaf.
    min_samples_leaf : int >= 1 or float in (0, 1), default=1
        The minimum number of rows, or share of all rows, in a leaf.
    max_features : int >= 1 or float in (0, 1] or "sqrt" or "log2" or None, default=None
        The number or share of the features that are drawn at each node as candidates.
    max_leaf_nodes : int >= 2 or None, default=None
        The maximum number of leaves in a tree. The best split is made first.
    criterion : "squared_error" or "absolute_error" or "poisson" or "friedman_mse", \
    default="squared_error"
        The impurity that splits lower. Under "absolute_error" leaves are weighted medians.
        "friedman_mse" is "squared_error".
    ccp_alpha : float in [0, inf), default=0.0
        Subtrees that lower the impurity by no more than this per split are pruned.
    monotonic_cst : array-like or dict or None, default=None
        1 where the prediction, or the second class's probability, may only rise with a feature, -1
        where it may only fall, and 0 elsewhere. A dict names only the constrained columns.
    categorical_features : array-like or "from_dtype" or None, default="from_dtype"
        Names, positions or a mask of numeric columns to treat as categories. Categorical dtypes
        always are.
    column_types : dict or None, default=None
        A type for each column, by name or position, that is to be read otherwise than its values
        suggest: "number", "decimal comma", "datetime", "category", "text", or a date's format such
        as "%d/%m/%Y".
    splitter : "best" or "random", default="best"
        Whether each feature tries every threshold, or one drawn between its extreme values.
    min_samples_split : int >= 2 or float in (0, 1], default=2
        The minimum number of rows, or share of all rows, in a node that may be split.
    min_weight_fraction_leaf : float in [0, 0.5], default=0.0
        The minimum share of the total sample weight in a leaf.
    min_impurity_decrease : float in [0, inf), default=0.0
        A split must lower the impurity, averaged over all rows, by at least this.
    n_jobs : int or None, default=None
        The number of threads. None and -1 mean up to all usable cores. It never changes the result.
    random_state : int in [0, 4294967295] or RandomState or None, default=None
        The seed of every random draw.

    Attributes
    ----------
    tree_ : boostcore.model.structure.TreeStructure
        The nodes, as read-only arrays with scikit-learn's names.
    max_features_ : int
        The number of features that are drawn at each node.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each feature's share of the fall in impurity.
    n_outputs_ : int
        The number of columns of `y`.
    column_readings_ : dict
        How each column was read, and what is derived from it.
    n_features_in_ : int
        The number of columns of the fitted table.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they had any.

    Examples
    --------
    >>> from boostcore import DecisionTreeRegressor
    >>> X = [[area, town] for area in range(30, 130) for town in ("Bath", "Ely")]
    >>> y = [500 if town == "Bath" else 300 for area, town in X]
    >>> model = DecisionTreeRegressor(max_depth=2).fit(X, y)
    >>> model.predict([[80, "Bath"], [80, "Ely"]]).round()
    array([500., 300.])
    """

    criterion: str = "squared_error"
    class_weight: Any = field(init=False)
