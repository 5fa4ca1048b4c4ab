"""The loops that fit ensembles."""
