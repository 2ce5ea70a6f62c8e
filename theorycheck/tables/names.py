"""Finding the columns that a user names, whatever their letter case and spacing."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

ENCODING_ADVICE = (
    "If the file is not in UTF-8 or Windows-1252, name its encoding with --encoding, or "
    "encoding= in Python: for example cp1250, cp1251 or shift_jis."
)


@lru_cache(maxsize=100_000)
def _folded(name: str) -> str:
    plain = unicodedata.normalize("NFKC", name).strip().casefold()
    plain = re.sub(r"^#\s*(?=\w)", "", plain)  # a header that was written as a comment
    return re.sub(r"[\s_-]+", "_", plain)


def _squeezed(name: str) -> str:
    return _folded(name).replace("_", "")


def _list_name(name: str) -> str | None:
    """The column of lists that z[0] was spread from."""
    element = re.fullmatch(r"(.+)\[\d+\]", name)
    return _squeezed(element[1]) if element else None


class ColumnFinder:
    """Looks up names, and patterns with * and ?, among a table's columns.

    >>> ColumnFinder(["Body Weight", "gene_1", "gene_2", "general"]).find(["body_weight", "gene_*"])
    {'body_weight': 0, 'gene_1': 1, 'gene_2': 2}
    """

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._positions = defaultdict(list)
        for position, name in enumerate(names):
            if name:
                self._positions[_squeezed(name)].append(position)

    def find(self, wanted: Iterable[str]) -> dict[str, int]:
        """Each column's position, once: under the name as asked, or its own for a pattern."""
        spelling: dict[int, str] = {}
        for name in wanted:
            if _squeezed(name) in self._positions:
                spelling[self._named(name)] = name
            else:
                for own in self._matching(name):
                    spelling.setdefault(self._named(own), own)
        return {name: position for position, name in spelling.items()}

    def _named(self, name: str) -> int:
        alike = self._positions[_squeezed(name)]
        exact = [at for at in alike if self._names[at] == name]
        close = [at for at in alike if _folded(self._names[at]) == _folded(name)]
        found = exact or close or alike
        if len(found) > 1:
            which = " and ".join(f"{self._names[at]!r} (column {at + 1})" for at in found)
            raise ValueError(f"{name!r} could mean {which}; give them distinct names")
        return found[0]

    def _matching(self, pattern: str) -> list[str]:
        # Brackets are literal: they are common in names, as in "dose [mg]".
        glob = _folded(pattern).replace("[", "[[]")
        found = [name for name in self._names if name and fnmatchcase(_folded(name), glob)]
        found = found or [name for name in self._names if _list_name(name) == _squeezed(pattern)]
        if not found:
            garbled = "" if pattern.isascii() else f" {ENCODING_ADVICE}"
            raise ValueError(f"no column matches {pattern!r}. {self._suggestion(pattern)}{garbled}")
        return found

    def _suggestion(self, name: str) -> str:
        nearest = difflib.get_close_matches(_squeezed(name), self._positions, n=1, cutoff=0.5)
        if nearest:
            return f"Did you mean {self._names[self._positions[nearest[0]][0]]!r}?"
        more = f" and {len(self._names) - 12:,} more" if len(self._names) > 12 else ""
        return f"The columns are {', '.join(map(repr, self._names[:12]))}{more}."
