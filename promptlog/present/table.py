"""Rows of printable cells, in aligned columns."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    right: Collection[str] = ()
    """The columns that hold numbers."""

    def lines(self) -> list[str]:
        """The header and then each row; none without rows. A column that no row fills is left out."""
        if not self.rows:
            return []
        widths = [max(map(len, column)) for column in zip(*self.rows, strict=True)]
        layout = "  ".join(
            f"{{{index}:{'>' if name in self.right else '<'}{max(width, len(name))}}}"
            for index, (name, width) in enumerate(zip(self.header, widths, strict=True))
            if width
        )
        return [layout.format(*row).rstrip() for row in (self.header, *self.rows)]
