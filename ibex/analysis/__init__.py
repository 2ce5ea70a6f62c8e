"""An analyst's table from file to page: what the `ibex` commands do."""
