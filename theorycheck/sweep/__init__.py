"""Studies: from axes and a cell function to a cube of results and a report."""

from theorycheck.sweep.cells import along
from theorycheck.sweep.plan import Variable, settings_of
from theorycheck.sweep.study import Study

__all__ = ["Study", "Variable", "along", "settings_of"]
