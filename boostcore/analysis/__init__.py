"""Tools to understand and tune models."""
