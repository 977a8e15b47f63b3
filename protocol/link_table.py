"""One integer for each directed link that has ever existed, without n² memory."""

import numpy as np

from protocol.arrays import Array

# Up to this many possible links, a key is its own slot.
DENSE_LIMIT = 2048**2


class LinkTable:
    """Maps a link's key, receiver·n + sender, to a value that starts at zero."""

    def __init__(self, possible_links: int, *, changing: bool = True) -> None:
        self._dense = changing and possible_links <= DENSE_LIMIT
        self.values: Array = np.zeros(possible_links if self._dense else 0, np.intp)
        self._keys: Array = np.empty(0, np.intp)
        self._last_keys = self._last_slots = self._keys

    def slots(self, keys: Array) -> Array:
        """Where ascending, distinct keys are in `values`, until the next call."""
        if self._dense:
            return keys
        if keys is not self._last_keys:
            slots = np.searchsorted(self._keys, keys)
            new = np.append(self._keys, -1)[slots] != keys
            if new.any():
                self._keys = np.insert(self._keys, slots[new], keys[new])
                self.values = np.insert(self.values, slots[new], 0)
                slots = np.searchsorted(self._keys, keys)
            self._last_keys, self._last_slots = keys, slots
        return self._last_slots

    def keys_above(self, floor: int) -> Array:
        """The ascending keys whose value exceeds `floor`."""
        slots = np.flatnonzero(self.values > floor)
        keys: Array = slots if self._dense else self._keys[slots]
        return keys
