"""Tree ensembles for large tables, with scikit-learn's interface."""
