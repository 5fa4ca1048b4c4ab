"""Random forests and extra trees."""

from boostcore.estimators._base.parameters import allowed_values, with_constructor
from boostcore.estimators._forests.forest import ForestClassifier
from boostcore.estimators._forests.parameters import FOREST, FOREST_CLASSIFICATION, REGRESSION, TREE
from boostcore.estimators._forests.regression import ForestRegressor
from boostcore.estimators._io.saving import stored_as


@stored_as("RandomForestClassifier")
@allowed_values(TREE | FOREST | FOREST_CLASSIFICATION)
class RandomForestClassifier(ForestClassifier):
    """A random forest: trees on bootstrap samples, which try a few random features at each node.

    Parameters
    ----------
    n_estimators : int >= 1, default=100
        The number of trees.
    max_depth : int >= 1 or None, default=None
        The maximum number of splits from a tree's root to a leaf.
    min_samples_leaf : int >= 1 or float in (0, 1), default=1
        The minimum number of rows, or share of all rows, in a leaf.
    max_features : int >= 1 or float in (0, 1] or "sqrt" or "log2" or None, default="sqrt"
        The number or share of the features that are drawn at each node as candidates.
    max_samples : int >= 1 or float in (0, inf) or None, default=None
        The number of draws for each tree, or that as a share of the rows. It needs `bootstrap`.
    max_leaf_nodes : int >= 2 or None, default=None
        The maximum number of leaves in a tree. The best split is made first.
    class_weight : dict or "balanced" or None or list of dict or "balanced_subsample", \
    default=None
        A weight for each class, multiplied by `sample_weight`. "balanced" gives every class the
        same total weight. Several outputs take a dict each. "balanced_subsample" balances each
        tree's draw.
    criterion : "gini" or "entropy" or "log_loss" or "error", default="gini"
        The impurity that splits lower. "log_loss" is "entropy", and "error" is the weight of the
        misclassified rows.
    bootstrap : bool, default=True
        Whether each tree draws its rows with replacement, by their sample and class weights.
    oob_score : bool or callable, default=False
        Whether to score each row by the trees that did not draw it: by accuracy or R², or by a
        function of the true and the predicted targets. It needs `bootstrap`.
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
    min_samples_split : int >= 2 or float in (0, 1], default=2
        The minimum number of rows, or share of all rows, in a node that may be split.
    min_weight_fraction_leaf : float in [0, 0.5], default=0.0
        The minimum share of the total sample weight in a leaf.
    min_impurity_decrease : float in [0, inf), default=0.0
        A split must lower the impurity, averaged over all rows, by at least this.
    warm_start : bool, default=False
        Whether `fit` keeps the fitted trees, and adds up to `n_estimators`.
    n_jobs : int or None, default=None
        The number of threads. None and -1 mean up to all usable cores. It never changes the result.
    random_state : int in [0, 4294967295] or RandomState or None, default=None
        The seed of every random draw.
    verbose : int, default=0
        At 0, a long fit shows a progress bar in a terminal or notebook and prints nothing into a
        pipe. At 1 the bar is always shown, and at -1 never.

    Attributes
    ----------
    estimators_ : list of decision trees
        Views of the forest's trees.
    estimators_samples_ : list of ndarray
        The rows that each tree drew.
    oob_score_ : float
        With `oob_score`: the score on the rows that at least one tree did not draw.
    oob_decision_function_ : ndarray
        With `oob_score`: each row's probabilities from the trees that did not draw it, or NaN.
        Several outputs lie along a third axis, or in a list if their numbers of classes differ.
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

    References
    ----------
    L. Breiman, "Random Forests", Machine Learning 45, 2001.

    Examples
    --------
    >>> from boostcore import RandomForestClassifier
    >>> X = [[age, town] for age in range(20, 70) for town in ("Bath", "Ely")]
    >>> y = ["yes" if age >= 45 else "no" for age, town in X]
    >>> model = RandomForestClassifier(random_state=0).fit(X, y)
    >>> model.predict([[25, "Ely"], [65, "Bath"]]).tolist()
    ['no', 'yes']
    """

    splitter = "best"


@stored_as("RandomForestRegressor")
@allowed_values(TREE | FOREST | REGRESSION)
class RandomForestRegressor(ForestRegressor):
    """A random forest: the mean of trees that are grown on bootstrap samples.

    Parameters
    ----------
    n_estimators : int >= 1, default=100
        The number of trees.
    max_depth : int >= 1 or None, default=None
        The maximum number of splits from a tree's root to a leaf.
    min_samples_leaf : int >= 1 or float in (0, 1), default=1
        The minimum number of rows, or share of all rows, in a leaf.
    max_features : int >= 1 or float in (0, 1] or "sqrt" or "log2" or None, default=1.0
        The number or share of the features that are drawn at each node as candidates.
    max_samples : int >= 1 or float in (0, inf) or None, default=None
        The number of draws for each tree, or that as a share of the rows. It needs `bootstrap`.
    max_leaf_nodes : int >= 2 or None, default=None
        The maximum number of leaves in a tree. The best split is made first.
    criterion : "squared_error" or "absolute_error" or "poisson" or "friedman_mse", \
    default="squared_error"
        The impurity that splits lower. Under "absolute_error" leaves are weighted medians.
        "friedman_mse" is "squared_error".
    bootstrap : bool, default=True
        Whether each tree draws its rows with replacement, by their sample and class weights.
    oob_score : bool or callable, default=False
        Whether to score each row by the trees that did not draw it: by accuracy or R², or by a
        function of the true and the predicted targets. It needs `bootstrap`.
    keep_targets : bool, default=False
        Whether the leaves keep their training targets, which `predict_quantiles` needs.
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
    min_samples_split : int >= 2 or float in (0, 1], default=2
        The minimum number of rows, or share of all rows, in a node that may be split.
    min_weight_fraction_leaf : float in [0, 0.5], default=0.0
        The minimum share of the total sample weight in a leaf.
    min_impurity_decrease : float in [0, inf), default=0.0
        A split must lower the impurity, averaged over all rows, by at least this.
    warm_start : bool, default=False
        Whether `fit` keeps the fitted trees, and adds up to `n_estimators`.
    n_jobs : int or None, default=None
        The number of threads. None and -1 mean up to all usable cores. It never changes the result.
    random_state : int in [0, 4294967295] or RandomState or None, default=None
        The seed of every random draw.
    verbose : int, default=0
        At 0, a long fit shows a progress bar in a terminal or notebook and prints nothing into a
        pipe. At 1 the bar is always shown, and at -1 never.

    Attributes
    ----------
    estimators_ : list of decision trees
        Views of the forest's trees.
    estimators_samples_ : list of ndarray
        The rows that each tree drew.
    oob_score_ : float
        With `oob_score`: the score on the rows that at least one tree did not draw.
    oob_prediction_ : ndarray
        With `oob_score`: each row's prediction from the trees that did not draw it, or NaN.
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

    References
    ----------
    L. Breiman, "Random Forests", Machine Learning 45, 2001.

    Examples
    --------
    >>> from boostcore import RandomForestRegressor
    >>> X = [[area, town] for area in range(30, 130) for town in ("Bath", "Ely")]
    >>> y = [500 if town == "Bath" else 300 for area, town in X]
    >>> model = RandomForestRegressor(random_state=0).fit(X, y)
    >>> model.predict([[80, "Bath"], [80, "Ely"]]).round()
    array([500., 300.])
    """

    splitter = "best"


@stored_as("ExtraTreesClassifier")
@allowed_values(TREE | FOREST | FOREST_CLASSIFICATION)
@with_constructor
class ExtraTreesClassifier(ForestClassifier):
    """A forest of trees that try one random threshold for each drawn feature.

    Parameters
    ----------
    n_estimators : int >= 1, default=100
        The number of trees.
    max_depth : int >= 1 or None, default=None
        The maximum number of splits from a tree's root to a leaf.
    min_samples_leaf : int >= 1 or float in (0, 1), default=1
        The minimum number of rows, or share of all rows, in a leaf.
    max_features : int >= 1 or float in (0, 1] or "sqrt" or "log2" or None, default="sqrt"
        The number or share of the features that are drawn at each node as candidates.
    max_samples : int >= 1 or float in (0, inf) or None, default=None
        The number of draws for each tree, or that as a share of the rows. It needs `bootstrap`.
    max_leaf_nodes : int >= 2 or None, default=None
        The maximum number of leaves in a tree. The best split is made first.
    class_weight : dict or "balanced" or None or list of dict or "balanced_subsample", \
    default=None
        A weight for each class, multiplied by `sample_weight`. "balanced" gives every class the
        same total weight. Several outputs take a dict each. "balanced_subsample" balances each
        tree's draw.
    criterion : "gini" or "entropy" or "log_loss" or "error", default="gini"
        The impurity that splits lower. "log_loss" is "entropy", and "error" is the weight of the
        misclassified rows.
    bootstrap : bool, default=False
        Whether each tree draws its rows with replacement, by their sample and class weights.
    oob_score : bool or callable, default=False
        Whether to score each row by the trees that did not draw it: by accuracy or R², or by a
        function of the true and the predicted targets. It needs `bootstrap`.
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
    min_samples_split : int >= 2 or float in (0, 1], default=2
        The minimum number of rows, or share of all rows, in a node that may be split.
    min_weight_fraction_leaf : float in [0, 0.5], default=0.0
        The minimum share of the total sample weight in a leaf.
    min_impurity_decrease : float in [0, inf), default=0.0
        A split must lower the impurity, averaged over all rows, by at least this.
    warm_start : bool, default=False
        Whether `fit` keeps the fitted trees, and adds up to `n_estimators`.
    n_jobs : int or None, default=None
        The number of threads. None and -1 mean up to all usable cores. It never changes the result.
    random_state : int in [0, 4294967295] or RandomState or None, default=None
        The seed of every random draw.
    verbose : int, default=0
        At 0, a long fit shows a progress bar in a terminal or notebook and prints nothing into a
        pipe. At 1 the bar is always shown, and at -1 never.

    Attributes
    ----------
    estimators_ : list of decision trees
        Views of the forest's trees.
    estimators_samples_ : list of ndarray
        The rows that each tree drew.
    oob_score_ : float
        With `oob_score`: the score on the rows that at least one tree did not draw.
    oob_decision_function_ : ndarray
        With `oob_score`: each row's probabilities from the trees that did not draw it, or NaN.
        Several outputs lie along a third axis, or in a list if their numbers of classes differ.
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

    References
    ----------
    P. Geurts, D. Ernst and L. Wehenkel, "Extremely randomized trees", Machine Learning 63, 2006.

    Examples
    --------
    >>> from boostcore import ExtraTreesClassifier
    >>> X = [[age, town] for age in range(20, 70) for town in ("Bath", "Ely")]
    >>> y = ["yes" if age >= 45 else "no" for age, town in X]
    >>> model = ExtraTreesClassifier(random_state=0).fit(X, y)
    >>> model.predict([[25, "Ely"], [65, "Bath"]]).tolist()
    ['no', 'yes']
    """

    splitter = "random"
    bootstrap: bool = False


@stored_as("ExtraTreesRegressor")
@allowed_values(TREE | FOREST | REGRESSION)
@with_constructor
class ExtraTreesRegressor(ForestRegressor):
    """The mean of trees that try one random threshold for each drawn feature.

    Parameters
    ----------
    n_estimators : int >= 1, default=100
        The number of trees.
    max_depth : int >= 1 or None, default=None
        The maximum number of splits from a tree's root to a leaf.
    min_samples_leaf : int >= 1 or float in (0, 1), default=1
        The minimum number of rows, or share of all rows, in a leaf.
    max_features : int >= 1 or float in (0, 1] or "sqrt" or "log2" or None, default=1.0
        The number or share of the features that are drawn at each node as candidates.
    max_samples : int >= 1 or float in (0, inf) or None, default=None
        The number of draws for each tree, or that as a share of the rows. It needs `bootstrap`.
    max_leaf_nodes : int >= 2 or None, default=None
        The maximum number of leaves in a tree. The best split is made first.
    criterion : "squared_error" or "absolute_error" or "poisson" or "friedman_mse", \
    default="squared_error"
        The impurity that splits lower. Under "absolute_error" leaves are weighted medians.
        "friedman_mse" is "squared_error".
    bootstrap : bool, default=False
        Whether each tree draws its rows with replacement, by their sample and class weights.
    oob_score : bool or callable, default=False
        Whether to score each row by the trees that did not draw it: by accuracy or R², or by a
        function of the true and the predicted targets. It needs `bootstrap`.
    keep_targets : bool, default=False
        Whether the leaves keep their training targets, which `predict_quantiles` needs.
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
    min_samples_split : int >= 2 or float in (0, 1], default=2
        The minimum number of rows, or share of all rows, in a node that may be split.
    min_weight_fraction_leaf : float in [0, 0.5], default=0.0
        The minimum share of the total sample weight in a leaf.
    min_impurity_decrease : float in [0, inf), default=0.0
        A split must lower the impurity, averaged over all rows, by at least this.
    warm_start : bool, default=False
        Whether `fit` keeps the fitted trees, and adds up to `n_estimators`.
    n_jobs : int or None, default=None
        The number of threads. None and -1 mean up to all usable cores. It never changes the result.
    random_state : int in [0, 4294967295] or RandomState or None, default=None
        The seed of every random draw.
    verbose : int, default=0
        At 0, a long fit shows a progress bar in a terminal or notebook and prints nothing into a
        pipe. At 1 the bar is always shown, and at -1 never.

    Attributes
    ----------
    estimators_ : list of decision trees
        Views of the forest's trees.
    estimators_samples_ : list of ndarray
        The rows that each tree drew.
    oob_score_ : float
        With `oob_score`: the score on the rows that at least one tree did not draw.
    oob_prediction_ : ndarray
        With `oob_score`: each row's prediction from the trees that did not draw it, or NaN.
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

    References
    ----------
    P. Geurts, D. Ernst and L. Wehenkel, "Extremely randomized trees", Machine Learning 63, 2006.

    Examples
    --------
    >>> from boostcore import ExtraTreesRegressor
    >>> X = [[area, town] for area in range(30, 130) for town in ("Bath", "Ely")]
    >>> y = [500 if town == "Bath" else 300 for area, town in X]
    >>> model = ExtraTreesRegressor(random_state=0).fit(X, y)
    >>> model.predict([[80, "Bath"], [80, "Ely"]]).round()
    array([500., 300.])
    """

    splitter = "random"
    bootstrap: bool = False
