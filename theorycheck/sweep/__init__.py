"""Studies: from axes and a cell function to a cube of results and a report."""

from theorycheck.sweep.cells import along
from theorycheck.sweep.study import Study, Variable, settings_of

__all__ = ["Study", "Variable", "along", "settings_of"]
