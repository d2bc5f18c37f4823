"""McClelland and Rumelhart's interactive activation and competition."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.jit import compiled, inline
from sinapsa.compute.memory import require_memory
from sinapsa.compute.threads import for_rows
from sinapsa.memory import base, patterns
from sinapsa.memory.base import Model
from sinapsa.selforganizing import checks

REST, FLOOR, _AT_REST, _UNKNOWN = -0.1, -0.2, 1e-4, -1


@inline
def _compete(a: Array, net: Array, first: int, stop: int, inhibition: float, decay: float) -> bool:
    """One step of a pool, whose active units inhibit each other. Says whether any unit is still moving."""
    total, crowd, moving = 0.0, 0, False
    for i in range(np.uintp(first), np.uintp(stop)):
        total += max(a[i], 0.0)
        crowd += a[i] > 0
    for i in range(np.uintp(first), np.uintp(stop)):
        drive = net[i] - inhibition * (total - max(a[i], 0.0))
        rate = drive * (1 - a[i] if drive > 0 else a[i] - FLOOR) - decay * (a[i] - REST)
        # In a crowded pool, or under a strong input, a full step would overshoot and swing for ever.
        a[i] += rate / max(1.0, decay + abs(drive) + inhibition * crowd)
        moving |= abs(rate) > _AT_REST
    return moving


@compiled
def _interact(links: Indices, pools: Indices, cues: Indices, settings: Any, max_iter: int, out: Array) -> int:
    """Units are the values, pool by pool, and then the records. `links` is (columns, records).

    Counts the cues that do not settle.
    """
    excitation, inhibition, decay, strength = settings
    (columns, records), restless = links.shape, 0
    net, sent = np.empty(out.shape[1]), np.empty(out.shape[1])
    support, voices = net[-records:], sent[-records:]
    for row in range(len(cues)):
        a, moving = out[row], True
        for i in range(len(a)):
            a[i] = REST
        for _ in range(max_iter):
            for i in range(len(a)):
                net[i], sent[i] = 0.0, excitation * max(a[i], 0.0)
            for column in range(columns):
                if cues[row, column] != _UNKNOWN:
                    net[cues[row, column]] = strength
                # Few units of a pool are active, and comparing is far quicker than looking up.
                for unit in range(pools[column], pools[column + 1]):
                    signal = sent[unit]
                    for record in range(records if signal else 0):
                        support[record] += signal * (links[column, record] == unit)
            for record in range(records):
                support[record] /= columns
                for column in range(columns if voices[record] else 0):
                    net[np.uintp(links[column, record])] += voices[record]
            moving = False
            for pool in range(len(pools) - 1):
                moving |= _compete(a, net, pools[pool], pools[pool + 1], inhibition, decay)
            if not moving:
                break
        restless += moving
    return restless


def _is_blank(value: Any) -> bool:
    same = value == value  # pandas' own blank is neither equal nor unequal to itself
    return value is None or not isinstance(same, bool | np.bool_) or not same


class InteractiveActivation(Model):
    """A memory of records, retrieved by any of their values: the Jets and Sharks network.

    Each column of the table is a pool with a unit for each of its values, and one more pool has a unit for
    each record. A record and its values excite each other, and the units of a pool inhibit each other:
    da/dt = net (1 - a if net > 0 else a + 0.2) - decay (a + 0.1), with only positive a sent on. Choose it
    for a small table of categories: a cue that fits several records gets what is typical of them. A step
    costs records x columns.

    Parameters
    ----------
    excitation : from a record to each of its values, and from all its values together to the record.
    inhibition : between two units of a pool. Lower lets more records take part in an answer.
    decay : the pull back to rest, -0.1.
    strength : the input to each value that the cue names.
    max_iter : the most steps.

    Attributes
    ----------
    categories_ : for each column, its values in order of appearance.

    Examples
    --------
    >>> table = [["Art", "Jets", "pusher"], ["Rick", "Sharks", "burglar"], ["Sam", "Jets", "bookie"]]
    >>> InteractiveActivation().fit(table).recall([None, "Jets", "bookie"]).tolist()
    ['Sam', 'Jets', 'bookie']
    """

    def __init__(
        self,
        *,
        excitation: float = 0.3,
        inhibition: float = 0.3,
        decay: float = 0.05,
        strength: float = 0.4,
        max_iter: int = 20_000,
    ) -> None:
        self.excitation = excitation
        self.inhibition = inhibition
        self.decay = decay
        self.strength = strength
        self.max_iter = max_iter

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Store the rows of a table whose values are text, whole numbers or booleans."""
        self._forget()
        table, _ = np.atleast_2d(patterns.as_array(X, "X", object)), self._settings()
        self._columns(X, table.shape[1], reset=True)
        for (row, column), value in np.ndenumerate(table):
            whole = isinstance(value, patterns.NUMBERS) and float(value).is_integer()
            if not whole and not isinstance(value, str):
                raise ValueError(
                    f"X holds {value!r} at row {row}, column {column}. A record's values are categories: "
                    "text, whole numbers or booleans, and none is blank."
                )
        # NumPy would turn numbers that stand beside text into text.
        plain = np.asarray(X)
        self.dtype_ = plain.dtype if plain.dtype.kind in "biuf" else np.dtype(object)
        self.categories_ = [list(dict.fromkeys(column)) for column in table.T]
        self.coding_ = None if self.dtype_.hasobject else patterns.coding_of(plain)
        if self.coding_ is not None:
            self.categories_ = [self.coding_.tolist() for _ in table.T]
        self.links_ = self._units(table)
        self.report_ = {"solver": "interactive activation", "iterations": 1, "loss": 0.0, "stopped": "stored"}
        return self

    def recall(self, cues: ArrayLike) -> np.ndarray:
        """For each column, the value that the active records support most. NaN or None is unknown."""
        activity, single, coding = self._settled(cues)
        pools, records = self._pools(), activity[:, -len(self.links_) :]
        # If no record rose above zero, the highest still speaks.
        voices = np.maximum(records, 0) + 1e-9 * (records == records.max(axis=1, keepdims=True))
        answers = np.empty(
            (len(voices), self.n_features_in_), self.dtype_ if coding is None else coding.dtype
        )
        for column, values in enumerate(self.categories_):
            votes = np.zeros((len(values), len(voices)))
            np.add.at(votes, self.links_[:, column] - pools[column], voices.T)
            answers[:, column] = np.array(values if coding is None else coding, object)[votes.argmax(axis=0)]
        return answers[0] if single else answers

    def activations(self, cues: ArrayLike) -> list[Array]:
        """The settled units, from -0.2 to 1: an array for each of `categories_`, then one for the records."""
        activity, single, _ = self._settled(cues)
        return np.split(activity[0] if single else activity, self._pools()[1:-1], axis=-1)

    def _settings(self) -> tuple[tuple[float, ...], int]:
        names = "excitation", "inhibition", "decay", "strength"
        rates = tuple(checks.number(name, getattr(self, name), 1e-3, 10) for name in names)
        return rates, checks.count("max_iter", self.max_iter)

    def _pools(self) -> Indices:
        return np.cumsum([0, *map(len, self.categories_), len(getattr(self, "links_", ()))])

    def _units(self, table: np.ndarray) -> Indices:
        units = np.empty(table.shape, np.intp)
        for column, (first, values) in enumerate(zip(self._pools(), self.categories_, strict=False)):
            known = {value: first + place for place, value in enumerate(values)}
            units[:, column] = [known.get(value, _UNKNOWN) for value in table[:, column]]
            for value in set(table[units[:, column] == _UNKNOWN, column]):
                if not _is_blank(value):
                    raise ValueError(
                        f"The cue holds {value!r} in column {column}, where no record has it; write an "
                        "unknown value as NaN or None."
                    )
        if (empty := (units == _UNKNOWN).all(axis=1)).any():
            raise ValueError(f"Row {empty.argmax()} of the cue is all blank; it needs a known value.")
        return units

    def _settled(self, cues: Any) -> tuple[Array, bool, np.ndarray | None]:
        """The units' activity, whether there was one cue, and the cues' coding if the table is binary."""
        check_is_fitted(self)
        given, pools, coding = patterns.as_array(cues, "The cue", object), self._pools(), None
        patterns.check_length(given, len(self.categories_), "The cue")
        self._columns(cues, self.n_features_in_, reset=False)
        if self.coding_ is None:
            units = self._units(np.atleast_2d(given))
        else:
            binary = patterns.read(cues, "The cue", self.coding_)
            units, coding = np.where(binary.spins, pools[:-2] + (binary.spins > 0), _UNKNOWN), binary.coding
        links = self.links_
        if links.shape[1:] != units.shape[1:] or not ((pools[:-2] <= links) & (links < pools[1:-1])).all():
            raise ValueError("links_ must name one unit of each pool for each record.")
        settings, limit = self._settings()
        require_memory(24.0 * len(units) * pools[-1], "Recalling so many cues at once", "Pass them in parts.")
        activity, by_column = np.empty((len(units), pools[-1])), np.ascontiguousarray(links.T, np.intp)
        counts = for_rows(
            lambda rows: _interact(by_column, pools, units[rows], settings, limit, activity[rows]),
            len(units),
            300 * links.size,
        )
        base.warn_unsettled(sum(counts), len(units), limit)
        return activity, given.ndim == 1, coding
