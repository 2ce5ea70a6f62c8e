"""How a thing is drawn. A bound, a divergence or a method carries its own, for every report."""

import zlib
from typing import NamedTuple, Self

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, BLACK, GREY = "#CC79A7", "#56B4E9", "#1A1A1A", "#808080"
PALETTE = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY)
_DASHES = ("-", "--", "-.", ":")
_MARKERS = "os^Dv"


class Style(NamedTuple):
    """A colour, dashes and a marker, as Matplotlib spells them. A cube stores it as its `str`.

    >>> Style.parse(str(Style(BLUE, "--"))) == Style(BLUE, "--")
    True
    """

    color: str
    linestyle: str = "-"
    marker: str = ""

    def __str__(self) -> str:
        return "|".join(self)

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(*text.split("|", 2))

    @classmethod
    def chosen_for(cls, key: str | int) -> Self:
        """A style that depends on nothing but this name, or this position in a series."""
        index = key if isinstance(key, int) else zlib.crc32(key.encode())
        dashes = _DASHES[index // len(PALETTE) % len(_DASHES)]
        return cls(PALETTE[index % len(PALETTE)], dashes, _MARKERS[index % len(_MARKERS)])


TRUTH = Style(BLACK, "-", "o")
REFERENCE = Style(GREY, ":")
