"""Sphinx's settings. The site is built from the repository's root, so that links work in both."""

project = html_title = "theorycheck"
root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**", "reports/published/*/README.md"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"

myst_heading_anchors = 3
default_role = "literal"
autodoc_default_options = {
    "members": True,
    "exclude-members": "set_fit_request, set_predict_request, set_score_request",
}
autodoc_typehints = "none"
napoleon_use_ivar = True
