"""Fitted trees: their arrays, and what can be done with them."""
