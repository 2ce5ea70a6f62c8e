"""The `theorycheck` command. Each subcommand has a file, and imports its slow parts when run."""

from collections.abc import Sequence

from cyclopts import App, Parameter

from theorycheck.cli.compare import compare
from theorycheck.cli.curve import curve
from theorycheck.cli.encoder import audit
from theorycheck.cli.validate import validate
from theorycheck.core.terminal import run_command

app = App(
    name="theorycheck",
    help="Test the theory of continuous-treatment effect estimation by computation.",
    default_parameter=Parameter(negative=()),
)
app.command(audit)
app.command(compare)
app.command(curve)
app.command(validate)


def main(arguments: Sequence[str] | None = None) -> int:
    return run_command(app, arguments)
