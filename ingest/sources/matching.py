"""Finding the stored unit that a listed file continues, so that no file is published twice.

A stored unit keeps its id for good, since its manifest and its history are filed under that id.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeVar, cast

from ingest.core.model import UnitState
from ingest.core.urls import normalise

Given = TypeVar("Given")
Made = TypeVar("Made")


@dataclass(eq=False)
class StoredUnits:
    """What the lake holds of one dataset. `job_uris` are the job's sources, normalised."""

    dataset: str
    states: Mapping[str, UnitState]
    job_uris: frozenset[str] = frozenset()
    _derived: dict[object, object] = field(default_factory=dict)

    @cached_property
    def published(self) -> dict[str, UnitState]:
        """By id, normalised if it is a URL."""
        states = sorted(self.states.values(), key=lambda state: state.unit_id)
        return {normalise(state.unit_id): state for state in states if state.published}

    def derived(self, make: Callable[["StoredUnits", Given], Made], given: Given) -> Made:
        """`make(self, given)`, which is kept for the other batches of the listing."""
        if (make, given) not in self._derived:
            self._derived[make, given] = make(self, given)
        return cast(Made, self._derived[make, given])

    def grouped(self, key: Callable[[str], Hashable]) -> Mapping[Hashable, dict[str, UnitState]]:
        """`published`, grouped by a function of the id."""
        return self.derived(_grouped, key)

    def is_published(self, unit_id: str) -> bool:
        return unit_id in self.states and self.states[unit_id].published is not None

    def find(self, unit_id: str) -> str | None:
        """The id under which this unit is stored, however its URL was written then."""
        if self.is_published(unit_id):
            return unit_id
        state = self.published.get(unit_id) or self._all.get(unit_id)
        return state.unit_id if state else None

    def find_alike(self, unit_id: str, uri: str, likeness: Callable[[str], Hashable]) -> str | None:
        """As `find`; or else the one unit that is like it, unless `uri` has a rival in the job."""
        if found := self.find(unit_id):
            return found
        alike = list(self.grouped(likeness).get(likeness(unit_id), {}).values())
        own = likeness(normalise(uri))
        if len(alike) != 1 or sum(likeness(other) == own for other in self.job_uris) > 1:
            return None
        return alike[0].unit_id

    @cached_property
    def _all(self) -> dict[str, UnitState]:
        return {normalise(unit_id): state for unit_id, state in self.states.items()}


def _grouped(
    stored: StoredUnits, key: Callable[[str], Hashable]
) -> dict[Hashable, dict[str, UnitState]]:
    groups: dict[Hashable, dict[str, UnitState]] = {}
    for unit_id, state in stored.published.items():
        groups.setdefault(key(unit_id), {})[unit_id] = state
    return groups


class RenameCandidate(NamedTuple):
    """A published unit that may have been renamed.

    `first_id` and `last_id` are the ids that the origin's file had when it was first and last
    fetched. `likeness` is what a rename leaves the same, such as the name in lower case.
    """

    state: UnitState
    first_id: str
    last_id: str
    likeness: Hashable


def find_renames(
    offered: Mapping[str, Hashable], candidates: Iterable[RenameCandidate]
) -> dict[str, str]:
    """The ids of units that left the origin, by the id of the file that took their place.

    `offered` gives the likeness of every file that the origin has, whatever the source's filters.
    A pair is made only if neither side has a rival: a wrong pair would overwrite other data.
    """
    present: dict[str, RenameCandidate] = {}
    gone: dict[Hashable, list[RenameCandidate]] = defaultdict(list)
    for each in sorted(candidates, key=lambda each: each.first_id not in offered):
        listed = each.first_id if each.first_id in offered else each.last_id
        if listed in offered and listed not in present:
            present[listed] = each
        else:
            gone[each.likeness].append(each)
    alike: dict[Hashable, list[str]] = defaultdict(list)
    for listed, likeness in offered.items():
        alike[likeness].append(listed)

    renames = {
        listed: each.state.unit_id for listed, each in present.items() if listed != each.first_id
    }
    for likeness, olds in gone.items():
        new = [listed for listed in alike[likeness] if listed not in present]
        if len(new) == len(olds) == 1:
            renames[new[0]] = olds[0].state.unit_id
    return renames
