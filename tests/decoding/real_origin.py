"""The real sample files, at the paths that they have on DATASUS's server."""

from tests.support.builders import make_zip
from tests.support.origins.base import put

ROOT = "dissemin/publicos"
FILES = {
    "SIM/CID10/DORES": ["dbc/DORR2022.dbc", "dbc/DORR2009.dbc", "dbc/DORR1997.dbc"],
    "SIM/CID10/DOFET": ["dbc/DOINF21.dbc"],
    "SIM/CID9/DORES": ["dbc/DORRR79.DBC"],
    "SIM/CID10/TABELAS": ["dbf/CID10.DBF"],
    "SINASC/1996_/Dados/DNRES": ["dbc/DNAP2019.dbc", "codes/data/DNAP2005.dbc"],
    "SINASC/1994_1995/Dados/DNRES": ["codes/data/DNRRR1994.dbc"],
    "SIHSUS/200801_/Dados": [
        "codes/data/RDAC2203.dbc",
        "codes/data/RDRR1412.dbc",
        "dbc/ERSP1906.dbc",
    ],
    "SIHSUS/199201_200712/Dados": ["codes/data/RDRR9504.dbc"],
    "SIHSUS/200801_/Auxiliar": ["codes/kits/TAB_SIH.zip"],
    "SIASUS/199407_200712/Dados": ["dbc/PAAP0607.dbc"],
    "CNES/200508_/Dados/LT": ["dbc/LTSP2307.dbc"],
    "CNES/200508_/Dados/ST": ["codes/data/STRN1311.dbc"],
    "SINAN/DADOS/FINAIS": ["dbc/ZIKABR21.dbc", "codes/data/CHAGBR03.dbc"],
    "IBGE/POPSVS": ["codes/population/POPSBR22.zip"],
}
PARTIAL_KITS = [
    "SIM/CID10/TAB/OBITOS_CID10_TAB",
    "CNES/200508_/Auxiliar/TAB_CNES",
    "SINASC/1996_/Auxiliar/Arq_Para_Tabulacao_A_Partir_1996",
    "SINAN/AUXILIAR/TAB_SINANNET",
]
GROUPS = "sim/do sim/doinf sim/dor sinasc/dn sinasc/dnr sih/rd sih/er sia/pa"
GROUPS += " cnes/lt cnes/st sinan/zika sinan/chag ref/population"
SOURCES = [f"datasus:{group}" for group in GROUPS.split()]


def zipped(folder):
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return make_zip({str(path.relative_to(folder)): path.read_bytes() for path in files})


def fill(origin, samples):
    for folder, names in FILES.items():
        for path in map(samples.joinpath, names):
            put(origin, f"{ROOT}/{folder}/{path.name}", path.read_bytes())
    for kit in PARTIAL_KITS:
        folder = samples / "codes/kits/partial" / kit.rpartition("/")[2]
        put(origin, f"{ROOT}/{kit}.zip", zipped(folder))
    older = make_zip({"POPBR81.DBF": (samples / "codes/population/POPBR81.DBF").read_bytes()})
    put(origin, f"{ROOT}/IBGE/POP/POPBR81.zip", older)
    territory = (samples / "codes/territory/base_territorial.zip").read_bytes()
    put(origin, "territorio/tabelas/2026/04-base_territorial_abr26.zip", territory)
