"""Sphinx settings for the manual. `make docs` builds it."""

import re

import boostcore

project = "boostcore"
release = boostcore.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 3
toc_object_entries_show_parents = "hide"

default_role = "literal"
autodoc_typehints = "none"
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_rtype = False
autodoc_default_options = {"members": True, "inherited-members": True}
# Docstrings that are inherited from scikit-learn refer to its own manual.
suppress_warnings = ["ref.ref", "ref.term"]


def is_metadata_routing(app, what, name, member, skip, options):
    """Leave out the methods that scikit-learn generates for every estimator."""
    return skip or name.endswith("_request") or name == "get_metadata_routing"


def escape_underscores(app, what, name, member, options, lines):
    """Keep a fitted attribute's name, as in a shape, from being read as a link."""
    for index, line in enumerate(lines):
        lines[index] = re.sub(r"(`+.*?`+)|(?<=[a-z])_\b", lambda found: found[1] or r"\_", line)


def setup(app):
    app.connect("autodoc-process-docstring", escape_underscores, priority=900)
    app.connect("autodoc-skip-member", is_metadata_routing)
