"""These formats are never detected: a source or `--format` names them. Imports no pyarrow."""

from ingest.formats.base import Contents, Format, ReadContext
from ingest.formats.blobs import Blob
from ingest.formats.containers.zip import Zip
from ingest.formats.containers.zip_archive import ZipArchive


class TabwinKit(Format):
    name = "tabwin"
    is_container = True

    def open(self, file: Blob, context: ReadContext) -> Contents:
        from ingest.formats.datasus.kit import Kit

        return Kit(file.name, ZipArchive(file, context).members()).sheets()


class Municipalities(Format):
    name = "datasus-municipalities"
    is_container = True

    def open(self, file: Blob, context: ReadContext) -> Contents:
        from ingest.formats.datasus import references

        return references.municipalities(file.name, _members(file, context))


class Icd10(Format):
    name = "datasus-icd10"

    def open(self, file: Blob, context: ReadContext) -> Contents:
        from ingest.formats.datasus import references

        return references.icd10(file)


class Population(Format):
    name = "datasus-population"
    is_container = True

    def open(self, file: Blob, context: ReadContext) -> Contents:
        from ingest.formats.datasus import references

        return references.population(file.name, _members(file, context))


def _members(file: Blob, context: ReadContext) -> list[Blob]:
    return ZipArchive(file, context).members() if Zip().matches(file.head(8)) else [file]
