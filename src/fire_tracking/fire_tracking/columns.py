"""Tables kept as one array for each field, so that a step handles all rows at once."""

from typing import TypeVar

import numpy as np

from fire_perception.boxes import Flags, Ints

Table = TypeVar("Table", bound="Columns")


class Columns:
    """The base of dataclasses whose fields are all arrays of one length."""

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self: Table, rows: Ints | Flags | slice) -> Table:
        return type(self)(*[column[rows] for column in vars(self).values()])

    def joined(self: Table, *others: Table) -> Table:
        columns = zip(*(vars(table).values() for table in (self, *others)), strict=True)
        return type(self)(*map(np.concatenate, columns))
