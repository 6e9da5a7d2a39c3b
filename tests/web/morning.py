"""An invented morning, with one of everything that can need attention."""

import uuid
from datetime import timedelta
from types import SimpleNamespace

import pyarrow as pa

from ingest.core.findings import doubt
from ingest.core.model import RemoteFile
from ingest.core.value import replace
from ingest.lake.reports import mirrors
from ingest.mirror.report import FileReport, PushStatus
from ingest.service.jobs.job_store import JobStore
from ingest.service.jobs.leasing.planning_lease import PlanLease
from ingest.service.jobs.schedules import MirrorState, Schedules
from tests.lake.writer import month, now, unit
from tests.web.support import SOURCE, ended_job

FOLDER = "ftp://origin.test/dissemin/publicos/SIHSUS/200801_/Dados"
CORRUPT = "RDRJ2402.dbc is corrupt: its checksum is wrong."
PART = "A part is missing: the origin lists RDSP2402a.dbc, RDSP2402c.dbc but not RDSP2402b."
REFUSED = "PostgreSQL refused the connection."
TARGET = "postgresql://ingest@db.test/health"
CELL = "a-cell-of-the-data"


def admissions(count, **more):
    columns = {"N_AIH": CELL, "SEXO": "1", "DIAG_PRINC": "A90", "VAL_TOT": 1.5, **more}
    return pa.table({name: [value] * count for name, value in columns.items()})


def file(name, state, **fields):
    return FileReport(source=f"{FOLDER}/{name}.dbc", state=state, **fields)


def part_missing(cause):
    return doubt("part-missing", cause, "Wait for the origin.")


def held(name, cause):
    return file(name, "held", findings=[part_missing(cause)], error=part_missing(cause).text)


def hold(writer, one, cause):
    writer.lake_writer.hold(one, [part_missing(cause)])


def listed(size):
    """A unit whose hold can be accepted, since its file is known."""
    file = RemoteFile(url=f"{FOLDER}/RDSP2402a.dbc", name="RDSP2402a.dbc", size=size)
    return month("SP", 2024, 2, files=(file,))


def keep_record(writer, mirror, **fields):
    mirrors.save(writer.store, replace(mirrors.blank(mirror), **fields))


def declare(broker, name, due=None, **given):
    """As beat does. Returns the mirror's request."""
    request = {"sources": [SOURCE], "to": broker.settings.lake, "mirror": name, **given}
    due = due or now() + timedelta(hours=18)
    Schedules(broker).declare(
        MirrorState(name=name, request=request, schedule="0 3 * * *", due=due)
    )
    return request


def fill_lake(writer):
    for state, numbers in {"AC": (1, 3, 4), "RJ": (1, 3, 4), "SP": (1, 2, 3)}.items():
        for number in numbers:
            more = {"RACA_COR": "01"} if number > 2 else {}
            writer.publish(month(state, 2024, number), admissions(10 * number, **more))
    writer.publish(replace(month("AC", 2024, 1), id="latest", name="latest"), admissions(10))
    writer.lake_writer.mark_failed(month("RJ", 2024, 2), CORRUPT)
    hold(writer, listed(10), PART)
    damaged = writer.manifest(month("RJ", 2024, 3))
    writer.remove(*damaged.current.keys, *damaged.current.places)
    writer.publish(unit("beds", "leitos"), admissions(5))
    old = now() - timedelta(days=9)
    keep_record(writer, "beds", first_run=old, datasets=("leitos",), max_age=timedelta(days=2))


def job_with_a_failed_push(broker, request):
    job, store = str(uuid.uuid4()), JobStore(broker)
    store.create(job, request)
    lease = PlanLease(broker, job, "host")
    lease.add_files([(0, file("RDAC2404", "unchanged"))])
    lease.start([], ["sih/rd"])
    push = PushStatus(entry=0, target=TARGET, dataset="sih/rd", table="admissions")
    lease.close([], pushes=[push])
    store.update_push(job, 0, replace(push, state="failed", error=REFUSED))
    return job


def morning(broker, writer):
    """Returns the ids of its jobs."""
    fill_lake(writer)
    keep_record(writer, "sih", datasets=("sih/rd",))
    pushes = [{"options": {"target": TARGET}}]
    request = declare(broker, "sih", sources=["datasus:sih/rd?year=2024"], pushes=pushes)
    files = [
        file("RDRJ2402", "failed", error=CORRUPT, attempts=3, attempt_errors=["Timed out."] * 2),
        *(held(f"RDSP2402{part}", PART) for part in "ac"),
        *(file(f"RDMG{n:04}", "published", attempts=1, bytes=81_000, rows=90) for n in range(121)),
    ]
    return SimpleNamespace(
        pushed=job_with_a_failed_push(broker, request),
        mixed=ended_job(broker, files, sources=[f"{FOLDER}/RD*.dbc"], max_shrink=0.5),
        dry=ended_job(broker, [file("RDXX9999", "planned")], dry_run=True),
    )
