"""A small part of the format of GNU recutils: records of `name: value` lines."""

from collections.abc import Iterator

from ingest import plugins


class Recfile(plugins.TableFormat):
    name = "rec"
    endings = (".rec",)
    signature = b"%rec:"

    def read(self, file: plugins.Blob, options: plugins.ConvertOptions) -> Iterator[dict[str, str]]:
        record: dict[str, str] = {}
        with file.open() as stream:
            for number, raw in enumerate(stream, 1):
                try:
                    line = raw.decode().strip()
                except UnicodeDecodeError:
                    raise plugins.DamagedError(f"line {number} is not UTF-8") from None
                if not line and record:
                    yield record
                    record = {}
                elif line and not line.startswith(("%", "#")):
                    name, colon, value = line.partition(":")
                    if not colon or name in record:
                        raise plugins.DamagedError(f"line {number} is not a new 'name: value'")
                    record[name] = value.strip()
        if record:
            yield record
