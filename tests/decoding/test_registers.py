"""SIGTAP and the CNES base, as sources and as the names of procedures and facilities."""

import pytest

import ingest
from tests.decoding.kits import dbf, definition
from tests.support.builders import make_zip
from tests.support.origins.base import put
from tests.support.origins.ftp import FtpOrigin

ROOT = "dissemin/publicos"
LAYOUT = (
    b"Coluna,Tamanho,Inicio,Fim,Tipo\r\n"
    b"CO_PROCEDIMENTO,10,1,10,VARCHAR2\r\nNO_PROCEDIMENTO,20,11,30,VARCHAR2\r\n"
)
BIRTH, REVOKED = "0310010039", "0310010040"


def sigtap(name):
    return make_zip(
        {
            "tb_procedimento.txt": f"{BIRTH}{name:20}\r\n".encode("latin-1"),
            "tb_procedimento_layout.txt": LAYOUT,
            "tb_grupo.txt": f"{'03':10}{'Group of ' + name[:9]:20}\r\n".encode("latin-1"),
            "tb_grupo_layout.txt": LAYOUT.replace(b"PROCEDIMENTO", b"GRUPO"),
        }
    )


def base(month):
    facilities = (
        '"CO_UNIDADE";"CO_CNES";"NO_RAZAO_SOCIAL";"NO_FANTASIA"\n'
        f'"1400100000001";"0000001";"SECRETARIA";"HOSPITAL {month}"\n'
        '"1400100000002";"0000002";"CLINICA LTDA";""\n'
    )
    kinds = f'"CO_TIPO";"DS_TIPO"\n"05";"HOSPITAL GERAL {month}"\n'
    members = {f"tbEstabelecimento{month}.csv": facilities, f"tbTipoUnidade{month}.csv": kinds}
    return make_zip({name: text.encode() for name, text in members.items()})


@pytest.fixture
def origins(tmp_path, monkeypatch):
    kit = {
        "RD2008.DEF": definition(
            "LA, PROC_REA, NAME, TB_SIGTAP.DBF", "LB, CNES, NAME, TCNESBR.DBF"
        ),
        "TB_SIGTAP.DBF": dbf({"KEY": 10, "NAME": 9}, (BIRTH, "TODAY"), (REVOKED, "KIT ONLY")),
        "TCNESBR.DBF": dbf({"KEY": 7, "NAME": 9}, ("0000001", "KIT'S")),
    }
    files = {f"{ROOT}/SIHSUS/200801_/Auxiliar/TAB_SIH.zip": make_zip(kit)}
    for month in "123":
        rows = [(BIRTH, "0000001", month), (REVOKED, "0000002", month)]
        admissions = dbf({"PROC_REA": 10, "CNES": 7, "N": 1}, *rows)
        files[f"{ROOT}/SIHSUS/200801_/Dados/RDRR240{month}.dbf"] = admissions
        files[f"cnes/BASE_DE_DADOS_CNES_20240{month}.ZIP"] = base(f"20240{month}")
    files[f"{ROOT}/SIASUS/200801_/Dados/PARR2401.dbf"] = dbf({"PA_CODUNI": 7}, ("0000001",))
    for path, content in files.items():
        put(tmp_path / "main", path, content)
    for edition, name in {
        "202312_v2312010900": "UNASKED",
        "202401_v2401050900": "FIRST EDITION",
        "202401_v2402010900": "PARTO",
        "202402_v2402010900": "PARTO NORMAL",
    }.items():
        path = f"pub/sistemas/tup/downloads/TabelaUnificada_{edition}.zip"
        put(tmp_path / "second", path, sigtap(name))
    with FtpOrigin(tmp_path / "main") as main, FtpOrigin(tmp_path / "second") as second:
        monkeypatch.setenv("INGEST_DATASUS_URL", main.url)
        monkeypatch.setenv("INGEST_SIGTAP_URL", second.url)
        yield main, second


@pytest.mark.filterwarnings("ignore")
def test_a_procedure_has_the_name_of_its_month_and_the_base_is_not_fetched_unasked(
    origins, tmp_path
):
    main, second = origins
    lake, admissions = tmp_path / "lake", "datasus:sih/rd?state=RR&year=2024"
    names = ingest.load(admissions, lake, ["PROC_REA_label"], decoded=True).fetchall()
    assert [name for (name,) in names[::2]] == ["PARTO", "PARTO NORMAL", "TODAY"]
    assert set(names[1::2]) == {("KIT ONLY",)}
    assert (len(main.requests("RETR")), len(second.requests("RETR"))) == (4, 2)
    first = ingest.Lake(lake).codes("sih/rd", "PROC_REA").codes[0]
    assert (first.label, first.kit) == ("PARTO", "TabelaUnificada_202401_v2402010900.zip")

    query = 'SELECT CNES_label FROM "sih/rd" LIMIT 2'
    assert ingest.Lake(lake).sql(query, decoded=True).fetchall() == [("KIT'S",), (None,)]
    assert ingest.run("datasus:cnes/base?year=2024&month=1-2", lake).counts["published"] == 2
    named = ingest.Lake(lake).sql(query, decoded=True).fetchall()
    assert named == [("HOSPITAL 202402",), ("CLINICA LTDA",)]


@pytest.mark.filterwarnings("ignore")
def test_outpatient_files_bring_one_table_of_the_newest_base(origins, tmp_path):
    lake = tmp_path / "lake"
    loaded = ingest.load("datasus:sia/pa?state=RR", lake, ["PA_CODUNI_label"], decoded=True)
    assert loaded.fetchall() == [("HOSPITAL 202403",)]
    assert len(origins[0].requests("RETR")) == 2
    assert ingest.Lake(lake).sql('SELECT count(*) FROM "ref/facilities"').fetchone() == (2,)


def test_a_new_edition_replaces_its_month(origins, tmp_path):
    lake, query = tmp_path / "lake", 'SELECT month, NO_PROCEDIMENTO FROM "sigtap/tb_procedimento"'
    assert ingest.run("datasus:sigtap?last=2m", lake).state == "succeeded"
    path = "pub/sistemas/tup/downloads/TabelaUnificada_202402_v2403010900.zip"
    put(tmp_path / "second", path, sigtap("CORRECTED"))
    counts = ingest.run("datasus:sigtap?year=2024", lake).counts
    assert (counts["published"], counts["unchanged"]) == (1, 1)
    assert ingest.Lake(lake).sql(query).fetchall() == [(1, "PARTO"), (2, "CORRECTED")]
    assert ingest.run("datasus:sigtap?year=2020", lake).state == "failed"
    with pytest.raises(ingest.UsageError, match="unknown filter 'state'"):
        ingest.run("datasus:sigtap?state=RR", lake)
