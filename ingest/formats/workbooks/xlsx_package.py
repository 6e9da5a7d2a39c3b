"""Copying an XLSX workbook into the one arrangement that calamine reads right.

The standard lets a writer put the parts anywhere, and find them through relationships.
"""

import posixpath
import re
import zipfile
from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree

from ingest.formats.blobs import Blob
from ingest.formats.errors import DamagedError
from ingest.formats.limits import MAX_WORKBOOK_INDEX_BYTES, past_limit
from ingest.formats.workbooks.lost_cells import epoch_of
from ingest.formats.workbooks.number_formats import mask_of
from ingest.formats.workbooks.xlsx_sheet import SheetScan, Styles
from ingest.formats.workbooks.xml_stream import Element, part_events

# By name in lower case.
Parts = Mapping[str, Blob]

_RELATIONSHIPS = "http://schemas.openxmlformats.org/package/2006/relationships"
_TYPES = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_BUILT_IN_DATES = ("14", "15", "16", "17", "22")
_BUILT_IN_TIMES = ("18", "19", "20", "21", "45", "47")
_LITERALS = re.compile(r'"[^"]*"|\[[^\[\]]*\]|[\\_*].')


class _Link(NamedTuple):
    kind: str
    part: str


def main_part(parts: Parts) -> str | None:
    """The workbook's own part, if the archive is a workbook."""
    for name in ("xl/workbook.xml", "xl/workbook.bin"):
        if name in parts:
            return name
    if "_rels/.rels" in parts:
        for kind, name in links_of(parts, "").values():
            if kind == "officeDocument" and name in parts:
                return name if re.search(rb"<(\w+:)?workbook\b", parts[name].head(4096)) else None
    return None


def repack(parts: Parts, main: str, copy: Path) -> dict[str, SheetScan]:
    """Returns what was seen in each sheet, by its name."""
    workbook, links = _xml(parts, main), links_of(parts, main)
    by_kind = dict(links.values())
    shared = {
        f"xl/{kind}.xml": parts[name]
        for kind in ("styles", "sharedStrings")
        if (name := by_kind.get(kind, f"xl/{kind.lower()}.xml")) in parts
    }
    styles = _styles(shared.get("xl/styles.xml"), _epoch(workbook))
    scans: dict[str, SheetScan] = {}
    copied: dict[str, tuple[str, SheetScan]] = {}
    index = ElementTree.Element("Relationships", xmlns=_RELATIONSHIPS)
    with zipfile.ZipFile(copy, "w") as archive:
        for name, part in {"xl/workbook.xml": parts[main], **shared}.items():
            _write(archive, name, part.chunks())
        for sheet in workbook.iterfind(".//{*}sheet"):
            link = next((value for key, value in sheet.items() if key.endswith("}id")), "")
            kind, source = links.get(link, _Link("worksheet", link))
            if source not in copied:
                target = f"{kind if kind == 'worksheet' else 'chartsheet'}s/{len(copied)}"
                copied[source] = _copy_sheet(archive, part_named(parts, source), target, styles)
            target, scans[sheet.get("name", "")] = copied[source]
            attributes = {"Id": link, "Type": f"{_TYPES}/{kind}", "Target": target}
            ElementTree.SubElement(index, "Relationship", attributes)
        _write(archive, "xl/_rels/workbook.xml.rels", [ElementTree.tostring(index)])
        root = ElementTree.Element("Relationships", xmlns=_RELATIONSHIPS)
        attributes = {"Id": "main", "Type": f"{_TYPES}/officeDocument", "Target": "xl/workbook.xml"}
        ElementTree.SubElement(root, "Relationship", attributes)
        _write(archive, "_rels/.rels", [ElementTree.tostring(root)])
    return scans


def _copy_sheet(
    archive: zipfile.ZipFile, part: Blob, stem: str, styles: Styles
) -> tuple[str, SheetScan]:
    scan, target = SheetScan(part, styles), f"{stem}.xml"
    _write(archive, f"xl/{target}", scan.chunks())
    if scan.find_strays():
        target = f"{stem}-trimmed.xml"
        _write(archive, f"xl/{target}", scan.chunks_without_strays())
    return target, scan


def _write(archive: zipfile.ZipFile, name: str, chunks: Iterable[bytes]) -> None:
    with archive.open(name, "w", force_zip64=True) as member:
        member.writelines(chunks)


def part_named(parts: Parts, name: str) -> Blob:
    if name not in parts:
        raise DamagedError(f"the workbook lacks its part {name!r}")
    return parts[name]


def _xml(parts: Parts, name: str) -> ElementTree.Element:
    content = part_named(parts, name).head(MAX_WORKBOOK_INDEX_BYTES + 1)
    if len(content) > MAX_WORKBOOK_INDEX_BYTES:
        raise past_limit(f"the workbook's part {name!r}", MAX_WORKBOOK_INDEX_BYTES, "bytes")
    try:
        return ElementTree.fromstring(content)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise DamagedError(f"the workbook's part {name!r} is not valid XML ({error})") from None


def links_of(parts: Parts, source: str) -> dict[str, _Link]:
    folder, name = posixpath.split(source)
    links = {}
    for link in _xml(parts, posixpath.join(folder, "_rels", f"{name}.rels")):
        target = posixpath.join("/", folder, link.get("Target", "").replace("\\", "/"))
        part = posixpath.normpath(target).lstrip("/").lower()
        kind = link.get("Type", "").rpartition("/")[2]
        links[link.get("Id", "")] = _Link(kind, part if part in parts else unquote(part))
    return links


def _epoch(workbook: ElementTree.Element) -> datetime:
    settings = workbook.iterfind("{*}workbookPr")
    return epoch_of(any(one.get("date1904") in ("1", "true") for one in settings))


def _styles(part: Blob | None, epoch: datetime) -> Styles:
    codes = dict.fromkeys(_BUILT_IN_DATES, "d") | dict.fromkeys(_BUILT_IN_TIMES, "h")
    found, within, number = Styles(set(), set(), {}, epoch), "", 0
    for event in part_events(part) if part else ():
        if not isinstance(event, Element):
            continue
        tag, attributes, _ = event
        if tag in ("numFmts", "cellXfs", "cellStyleXfs", "dxfs"):
            within = tag
        elif (within, tag) == ("numFmts", "numFmt"):
            codes[attributes.get("numFmtId", "")] = attributes.get("formatCode", "")
        elif (within, tag) == ("cellXfs", "xf"):
            code = codes.get(attributes.get("numFmtId", "0"), "")
            if re.search(r"(?i)[dy]|mmm", _LITERALS.sub("", code)):
                found.dates.add(number)
            elif re.search(r"(?i)[hs]", _LITERALS.sub("", code)):
                found.times.add(number)
            elif mask := mask_of(code):
                found.masks[number] = mask
            number += 1
    return found
