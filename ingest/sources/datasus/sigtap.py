"""SIGTAP, the table of the procedures that SUS pays for: `datasus:sigtap`."""

from collections.abc import Sequence

from ingest.core.options import ConvertOptions
from ingest.core.settings import Settings
from ingest.core.urls import root_of
from ingest.sources.datasus.editions import MonthlyArchives

_SERVER = "ftp://ftp2.datasus.gov.br"
_FOLDERS = ("/pub/sistemas/tup/downloads/", "/public/sistemas/tup/downloads/")


class SigtapSource(MonthlyArchives):
    dataset = "sigtap"
    stem = "TabelaUnificada_"
    # Decoding brings it along, and the reading options of that job are meant for other files.
    # Its tables are named tb_ or rl_. The other members are its manual.
    options = ConvertOptions(tables="*[tr][bl]_*")

    @classmethod
    def fallbacks(cls, settings: Settings) -> Sequence[str]:
        """The copies are of DATASUS's main server, which does not have SIGTAP."""
        return ()

    def folders(self, settings: Settings) -> list[str]:
        """Whoever moves DATASUS's server wants no request to go to the real ones."""
        is_moved = settings.datasus_url != Settings.model_fields["datasus_url"].default
        server = settings.sigtap_url or (settings.datasus_url if is_moved else _SERVER)
        return [root_of(server) + folder for folder in _FOLDERS]
