"""The parts of a report, apart from how they are laid out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Panel:
    """One plot. `draw` is called once for each format; labelled artists enter the legend."""

    title: str
    draw: Callable[["Axes"], object]


@dataclass(frozen=True)
class Chart:
    """Panels with one legend: side by side on a wide screen, and stacked on a narrow one.

    `name` is the file's name, and `title` the answer that the figure gives.
    """

    name: str
    title: str
    panels: Sequence[Panel]
    caption: str = ""
    share_y: bool = False


@dataclass(frozen=True)
class Table:
    """A DataFrame or a list of dicts. Pages round its numbers; the CSV file does not."""

    name: str
    title: str
    rows: Any
    caption: str = ""

    @property
    def frame(self) -> "pd.DataFrame":
        """The rows, with a named index turned into columns."""
        import pandas as pd

        frame = pd.DataFrame(self.rows)
        return frame.reset_index(drop=all(name is None for name in frame.index.names))


@dataclass(frozen=True)
class Section:
    """One question. Its first finding may stand at the top of the page, and its method at the end.

    `text` holds paragraphs that stand with the figures, and `code` blocks shown verbatim.
    """

    title: str
    findings: Sequence[str] = ()
    charts: Sequence[Chart] = ()
    tables: Sequence[Table] = ()
    method: Sequence[str] = ()
    text: Sequence[str] = ()
    code: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name in ("findings", "method", "text", "code"):
            if isinstance(getattr(self, name), str):
                object.__setattr__(self, name, [getattr(self, name)])
