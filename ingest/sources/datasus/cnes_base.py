"""The whole database of CNES, the register of health facilities: `datasus:cnes/base`."""

from ingest.core.settings import Settings
from ingest.core.urls import root_of
from ingest.sources.datasus.editions import MonthlyArchives


class CnesBaseSource(MonthlyArchives):
    dataset = "cnes/base"
    stem = "BASE_DE_DADOS_CNES_"

    def folders(self, settings: Settings) -> list[str]:
        return [f"{root_of(settings.datasus_url)}/cnes/"]
