"""Reading a table of a FlatBuffer, as the headers of Arrow and FlatGeobuf files are."""

import struct
from typing import NamedTuple

import numpy as np


class Table(NamedTuple):
    data: bytes
    start: int

    @classmethod
    def pointed_to(cls, data: bytes, pointer: int) -> "Table":
        return cls(data, pointer + struct.unpack_from("<I", data, pointer)[0])

    def place_of(self, field: int) -> int:
        """Where the field is in the data, or 0 if it is left out."""
        vtable = self.start - struct.unpack_from("<i", self.data, self.start)[0]
        entry = 4 + 2 * field
        if entry >= struct.unpack_from("<H", self.data, vtable)[0]:
            return 0
        offset = struct.unpack_from("<H", self.data, vtable + entry)[0]
        return self.start + offset if offset else 0

    def integer(self, field: int, code: str = "q", default: int = 0) -> int:
        """`code` is its type, as `struct` writes it."""
        place = self.place_of(field)
        return struct.unpack_from(f"<{code}", self.data, place)[0] if place else default

    def table(self, field: int) -> "Table":
        return self.pointed_to(self.data, self.place_of(field))

    def structs(self, field: int, dtype: np.dtype) -> np.ndarray:
        if not self.place_of(field):
            return np.empty(0, dtype)
        vector = self.table(field).start
        return np.frombuffer(self.data, dtype, struct.unpack_from("<I", self.data, vector)[0], vector + 4)
