"""Each kind of target as its own readers see it. Rows are dictionaries with lower-case names."""

import time

import pyarrow as pa
from adbc_driver_postgresql import dbapi
from deltalake import DeltaTable, QueryBuilder, write_deltalake
from deltalake.exceptions import TableNotFoundError

from tests.support.servers.postgres import PASSWORD, query


class Postgres:
    def __init__(self, url):
        self.url, self.login = url, {"PGPASSWORD": PASSWORD}

    def table(self, name="sih_rd"):
        """None if there is no table."""
        with dbapi.connect(self.url) as connection, connection.cursor() as cursor:
            try:
                cursor.execute(f"TABLE {name}")
            except dbapi.Error as error:
                if error.sqlstate == "42P01":
                    return None
                raise
            table = cursor.fetch_arrow_table()
        # The driver gives a numeric as its text.
        for place, field in enumerate(table.schema):
            if getattr(field.type, "type_name", "") == "numeric":
                text = pa.chunked_array([c.storage for c in table[place].chunks], pa.string())
                table = table.set_column(place, field.name, text.cast(pa.decimal256(76, 38)))
        return table

    def wait_for_a_blocked_session(self):
        deadline = time.monotonic() + 60
        while not query(self.url, "SELECT 1 FROM pg_locks WHERE NOT granted"):
            assert time.monotonic() < deadline, "no session waited for a lock"
            time.sleep(0.02)

    def make_foreign(self):
        query(self.url, "CREATE TABLE sih_rd AS SELECT 7 AS value, 1::bigint AS _unit")

    def comment(self, column, text):
        query(self.url, f"COMMENT ON COLUMN sih_rd.{column} IS '{text}'")

    def comments(self):
        columns = "SELECT attname::text, col_description(attrelid, attnum) FROM pg_attribute"
        return dict(query(self.url, f"{columns} WHERE attrelid = 'sih_rd'::regclass"))

    def delete(self, condition):
        query(self.url, f"DELETE FROM sih_rd WHERE {condition}")


class Delta:
    def __init__(self, location):
        self.location, self.url = location, f"delta+{location}"
        self.login = {}
        self.options = {"AWS_ALLOW_HTTP": "true"} if "://" in location else None

    def open(self):
        return DeltaTable(self.location, storage_options=self.options)

    def table(self):
        try:
            builder = QueryBuilder().register("t", self.open())
        except TableNotFoundError:
            return None
        return pa.table(builder.execute("SELECT * FROM t").read_all())

    def make_foreign(self):
        table = pa.table({"value": [7], "_unit": [1]})
        write_deltalake(self.location, table, storage_options=self.options)

    def comment(self, column, text):
        self.open().alter.set_column_metadata(column, {"comment": text})

    def comments(self):
        return {
            one.name.lower(): one.metadata.get("comment") for one in self.open().schema().fields
        }

    def delete(self, condition):
        self.open().delete(condition)


def cells(table):
    """The rows in an order of their own, without the column that only a target has."""
    if table is None:
        return None
    names = sorted((name for name in table.column_names if name != "_unit"), key=str.lower)
    rows = [{name.lower(): row[name] for name in names} for row in table.to_pylist()]
    return sorted(rows, key=lambda row: [_order(value) for value in row.values()])


def _order(value):
    return (value is None, repr(value) if isinstance(value, list | dict | None) else value)
