"""Side-by-side benchmarks against other libraries. Run ``python -m bench --help``."""
