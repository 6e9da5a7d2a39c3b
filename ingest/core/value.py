"""The base of every immutable value."""

from typing import TYPE_CHECKING

from pydantic import BaseModel, ConfigDict


class Value(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


if TYPE_CHECKING:
    # mypy takes a model for a dataclass, so it checks each name and type that is passed.
    from dataclasses import replace as replace
else:

    def replace(value, /, **changes):
        """A copy of a `Value` with some fields changed."""
        return value.model_copy(update=changes)
