"""The systems and groups of DATASUS, read from catalogue.toml."""

import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ingest.core.text import fold

ROOT = "/dissemin/publicos"
NATIONAL = "BR"
ABROAD = "EX"
STATES = {
    "AC": "Acre",
    "AL": "Alagoas",
    "AM": "Amazonas",
    "AP": "Amapá",
    "BA": "Bahia",
    "CE": "Ceará",
    "DF": "Distrito Federal",
    "ES": "Espírito Santo",
    "GO": "Goiás",
    "MA": "Maranhão",
    "MG": "Minas Gerais",
    "MS": "Mato Grosso do Sul",
    "MT": "Mato Grosso",
    "PA": "Pará",
    "PB": "Paraíba",
    "PE": "Pernambuco",
    "PI": "Piauí",
    "PR": "Paraná",
    "RJ": "Rio de Janeiro",
    "RN": "Rio Grande do Norte",
    "RO": "Rondônia",
    "RR": "Roraima",
    "RS": "Rio Grande do Sul",
    "SC": "Santa Catarina",
    "SE": "Sergipe",
    "SP": "São Paulo",
    "TO": "Tocantins",
}
PLACES = (*STATES, NATIONAL, ABROAD)


class Folder(NamedTuple):
    path: str
    first: int = 0
    last: int = 9999
    preliminary: bool = False


class Title(NamedTuple):
    pt: str
    en: str


class Group(NamedTuple):
    """`name` is as users write it, such as sih/rd; `code` is as its files start."""

    name: str
    code: str
    aliases: tuple[str, ...]
    title: Title
    system_title: Title
    monthly: bool
    national: bool
    folders: tuple[Folder, ...]

    @property
    def has_releases(self) -> bool:
        return any(folder.preliminary for folder in self.folders)

    @property
    def filters(self) -> list[str]:
        applies = {
            "state": not self.national,
            "year": True,
            "month": self.monthly,
            "last": True,
            "release": self.has_releases,
        }
        return [name for name in applies if applies[name]]

    def dataset(self, place: str) -> str:
        """A national file repeats the rows of the states, so it never shares their dataset."""
        return self.name if self.national or place in STATES else f"{self.name}-{place.lower()}"


@cache
def groups() -> dict[str, Group]:
    catalogue = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    system_titles: dict[str, Title] = {}
    found = {}
    for series in catalogue["series"]:
        if "title" in series:
            system_titles[series["system"]] = Title(*series["title"])
        for code, title in series["groups"].items():
            name = f"{series['system']}/{code.lower()}"
            found[name] = Group(
                name=name,
                code=code,
                aliases=tuple(old for old, new in series.get("aliases", {}).items() if new == code),
                title=Title(*title),
                system_title=system_titles[series["system"]],
                monthly=series["period"] == "month",
                national=series.get("national", False),
                folders=tuple(
                    Folder(**{**folder, "path": folder["path"].format(group=code)})
                    for folder in series["folders"]
                ),
            )
    return found


def search(text: str) -> list[Group]:
    """The groups whose name or titles hold every word, whatever its case and accents."""
    words = fold(text).split()

    def describe(group: Group) -> str:
        return fold(" ".join([f"datasus:{group.name}", *group.title, *group.system_title]))

    return [group for group in groups().values() if all(word in describe(group) for word in words)]
