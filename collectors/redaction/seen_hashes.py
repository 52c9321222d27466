"""A set of hashes in a fixed amount of memory."""

from array import array


class SeenHashes:
    """It may forget one, and never has one that was not added. A cache of this many would take ten times the room."""

    def __init__(self, slots: int) -> None:
        """`slots` is a power of two."""
        self._slots = array("q", [-1]) * slots  # `hash` never returns -1
        self._first_of_pair = slots - 2

    def __contains__(self, value: int) -> bool:
        slot = value & self._first_of_pair
        return self._slots[slot] == value or self._slots[slot + 1] == value

    def add(self, value: int) -> None:
        slots, slot = self._slots, value & self._first_of_pair
        slots[slot], slots[slot + 1] = value, slots[slot]
