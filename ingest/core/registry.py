"""A table of interchangeable parts: the built-in ones, and those that plug-ins add.

Sources, transports and formats each have one. A part is imported when it is first asked for.
"""

import logging
import pkgutil
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar, cast

from ingest.core.errors import PermanentError
from ingest.core.text import printable

log = logging.getLogger(__name__)

T = TypeVar("T")

BUILT_IN = "ingest"


class PluginError(PermanentError):
    """An installed plug-in cannot be used."""


class Plugin(NamedTuple):
    """One line of a table. `target` is `module:attribute`; `error` says why it is not used."""

    group: str
    name: str
    target: str
    package: str = BUILT_IN
    version: str | None = None
    error: str | None = None

    @property
    def problem(self) -> str:
        return printable(
            f"The plug-in {self.name!r} of the package {self.package} is not used: {self.error}."
            f" Upgrade or uninstall {self.package}."
        )


class Registry(Generic[T]):
    """`built_in` maps names to `module:attribute`. Every part has the attributes in `requires`."""

    def __init__(
        self, group: str, built_in: Mapping[str, str], requires: Sequence[str] = ()
    ) -> None:
        self.group = group
        self._built_in = built_in
        self._requires = requires
        self._loaded: dict[Plugin, T | Plugin] = {}
        self._logged: set[Plugin] = set()

    def get(self, name: str) -> T | None:
        """The part of that name, or None if there is none. Raises PluginError if it is broken."""
        if name in self._built_in:
            return cast(T, pkgutil.resolve_name(self._built_in[name]))
        plugin = next((each for each in self._installed if each.name == name), None)
        part = self._load(plugin) if plugin else None
        if isinstance(part, Plugin):
            raise PluginError(part.problem)
        return part

    def names(self) -> list[str]:
        """The built-in names in their order, then the plug-ins' names. Imports no part."""
        return list(dict.fromkeys([*self._built_in, *(each.name for each in self._installed)]))

    def working(self) -> dict[str, T]:
        """Every part that can be used, in the order of `names`. A broken one is logged once."""
        parts = {name: pkgutil.resolve_name(target) for name, target in self._built_in.items()}
        for plugin in self._installed:
            if not isinstance(part := self._load(plugin), Plugin):
                parts[plugin.name] = part
            elif part not in self._logged:
                self._logged.add(part)
                log.warning(part.problem)
        return parts

    def describe(self) -> list[Plugin]:
        """Every line of the table. Plug-ins are imported, to see whether they work."""
        lines = [Plugin(self.group, name, target) for name, target in self._built_in.items()]
        for plugin in self._installed:
            part = self._load(plugin)
            lines.append(part if isinstance(part, Plugin) else plugin)
        return lines

    @cached_property
    def _installed(self) -> list[Plugin]:
        from importlib.metadata import entry_points  # Slow to import, and seldom needed.

        found = sorted(
            Plugin(self.group, point.name.lower(), point.value, point.dist.name, point.dist.version)
            for point in entry_points(group=self.group)
            if point.dist
        )
        return [plugin._replace(error=self._clash(plugin, found)) for plugin in found]

    def _clash(self, plugin: Plugin, installed: Sequence[Plugin]) -> str | None:
        """Neither of two rivals is used, since the order of installation must not choose."""
        if plugin.name in self._built_in:
            return "Ingest has a built-in of that name"
        rivals = [each.package for each in installed if each.name == plugin.name and each != plugin]
        return f"the package {rivals[0]} uses the same name" if rivals else None

    def _load(self, plugin: Plugin) -> T | Plugin:
        """The part, or else its line with the error."""
        if plugin not in self._loaded:
            self._loaded[plugin] = plugin if plugin.error else self._import(plugin)
        return self._loaded[plugin]

    def _import(self, plugin: Plugin) -> T | Plugin:
        try:
            part = pkgutil.resolve_name(plugin.target.partition("[")[0].strip())
        except (Exception, SystemExit) as error:  # noqa: BLE001 (its code may raise anything)
            return plugin._replace(error=f"importing {plugin.target} raised {error!r}")
        if lacking := [name for name in self._requires if not hasattr(part, name)]:
            return plugin._replace(error=f"{plugin.target} has no {', '.join(lacking)}")
        return cast(T, part)
