"""ICD-10: its chapters, which are the same in every edition, and the names of its codes."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

_SUBCATEGORY = 4  # characters


class Chapter(NamedTuple):
    number: str
    first: str
    last: str
    name: str


CHAPTERS = (
    Chapter("I", "A00", "B99", "Algumas doenças infecciosas e parasitárias"),
    Chapter("II", "C00", "D48", "Neoplasias (tumores)"),
    Chapter("III", "D50", "D89", "Doenças do sangue e alguns transtornos imunitários"),
    Chapter("IV", "E00", "E90", "Doenças endócrinas, nutricionais e metabólicas"),
    Chapter("V", "F00", "F99", "Transtornos mentais e comportamentais"),
    Chapter("VI", "G00", "G99", "Doenças do sistema nervoso"),
    Chapter("VII", "H00", "H59", "Doenças do olho e anexos"),
    Chapter("VIII", "H60", "H95", "Doenças do ouvido e da apófise mastoide"),
    Chapter("IX", "I00", "I99", "Doenças do aparelho circulatório"),
    Chapter("X", "J00", "J99", "Doenças do aparelho respiratório"),
    Chapter("XI", "K00", "K99", "Doenças do aparelho digestivo"),
    Chapter("XII", "L00", "L99", "Doenças da pele e do tecido subcutâneo"),
    Chapter("XIII", "M00", "M99", "Doenças do sistema osteomuscular e do tecido conjuntivo"),
    Chapter("XIV", "N00", "N99", "Doenças do aparelho geniturinário"),
    Chapter("XV", "O00", "O99", "Gravidez, parto e puerpério"),
    Chapter("XVI", "P00", "P96", "Algumas afecções originadas no período perinatal"),
    Chapter(
        "XVII", "Q00", "Q99", "Malformações congênitas, deformidades e anomalias cromossômicas"
    ),
    Chapter("XVIII", "R00", "R99", "Sintomas, sinais e achados anormais de exames"),
    Chapter(
        "XIX", "S00", "T98", "Lesões, envenenamentos e outras consequências de causas externas"
    ),
    Chapter("XX", "V01", "Y98", "Causas externas de morbidade e mortalidade"),
    Chapter("XXI", "Z00", "Z99", "Fatores que influenciam a saúde e o contato com os serviços"),
    Chapter("XXII", "U00", "U99", "Códigos para propósitos especiais"),
)


def chapter_of(code: str) -> Chapter | None:
    if not re.match(r"[A-Z][0-9]{2}", code):
        return None
    return next((each for each in CHAPTERS if each.first <= code[:3] <= each.last), None)


def whole_names(names: Mapping[str, str]) -> dict[str, str]:
    """DATASUS names many subcategories by a fragment: X95.9 is `Local NE`, as are 300 others.

    Such a name gets its category's in front. A name that is already whole does not change.
    """
    times = Counter(name for code, name in names.items() if len(code) == _SUBCATEGORY)
    whole = dict(names)
    for code, name in names.items():
        if len(code) == _SUBCATEGORY and (category := names.get(code[:3])):
            subject = category.partition(" ")[0]
            repeats_subject = name.startswith(f"{subject} ") and not subject.startswith("Outr")
            if not (name.startswith(category) or (repeats_subject and times[name] == 1)):
                whole[code] = f"{category}: {name}"
    # The table itself gives a few diseases the name of their neighbour.
    times = Counter(name for code, name in whole.items() if len(code) == _SUBCATEGORY)
    return {
        code: f"{name} ({code})" if len(code) == _SUBCATEGORY and times[name] > 1 else name
        for code, name in whole.items()
    }
