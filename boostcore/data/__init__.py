"""Reading the tables, targets and weights that users bring."""
