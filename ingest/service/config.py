"""The mirrors of ingest.toml, and the upkeep of their lakes."""

import re
import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from pydantic import BaseModel, Field, ValidationError

from ingest.core.errors import UsageError
from ingest.core.options import JobOptions
from ingest.core.text import suggest
from ingest.core.validation_errors import explain
from ingest.core.value import Value, replace
from ingest.delivery.request import PushRequest
from ingest.formats.option_files import with_file_contents
from ingest.formats.options import check_options
from ingest.formats.registry import format_named
from ingest.lake.storage.location import check_dataset, normalise
from ingest.mirror.request import MAX_SOURCES, JobRequest, MirrorPush
from ingest.service.jobs.cron import parse_duration, parse_schedule
from ingest.service.jobs.schedules import MirrorState
from ingest.service.jobs.upkeep import UpkeepPlan, UpkeepRequest
from ingest.sources.registry import is_path, parse_source

_Model = TypeVar("_Model", bound=BaseModel)
_Result = TypeVar("_Result")

_NO_MIRROR = "names no mirror. Add a [mirrors.NAME] table with `sources`."
_PASSWORD = re.compile(r"^(postgres(?:ql)?://[^:@/?]*):[^@/]*(?=@)")
_SECRET_PARAMETER = re.compile(r"(?<=[?&])\w*(?:password|secret|scram_\w+_key)=[^&]*&?")
_TARGET = re.compile(r"""^[^#\n]*?("postgres(?:[^"\\\n]|\\.)*"|'postgres[^'\n]*')""", re.MULTILINE)


def without_password(target: str) -> str:
    """Unlike a push's `shown`, it keeps the options that connecting needs, such as sslmode."""
    if target.startswith("delta+"):
        return target
    return _SECRET_PARAMETER.sub("", _PASSWORD.sub(r"\1", target)).rstrip("?&")


class PushTable(PushRequest):
    """One [[mirrors.NAME.push]]. `file` is the config file that it stands in."""

    file: str
    dataset: str | None = None

    def request(self) -> MirrorPush:
        options = self.model_dump(include=set(PushRequest.model_fields), exclude_unset=True)
        target = without_password(self.target)
        return MirrorPush(
            options=options | {"target": target},
            dataset=self.dataset,
            password_file=self.file if target != self.target else None,
        )


class Mirror(JobOptions):
    """`lake` and `timezone` are the mirror's own, or else the file's."""

    name: str
    sources: tuple[str, ...] = Field(min_length=1, max_length=MAX_SOURCES)
    lake: str | None = None
    schedule: str | None = None
    timezone: str = "UTC"
    max_age: str | None = None
    catch_up: tuple[str, ...] = ("10m", "1h", "3h")
    push: tuple[PushTable, ...] = ()

    def request(self, to: str | None = None) -> JobRequest:
        """The mirror as a job. `to`, from --to or INGEST_LAKE, beats the file."""
        lake = to or self.lake
        if not lake:
            raise UsageError(
                f"The mirror {self.name} has no lake. Set `lake` in the file, or INGEST_LAKE."
            )
        options = self.model_dump(include=set(JobOptions.model_fields), exclude_unset=True)
        if self.max_age:
            options["max_age"] = parse_duration(self.max_age)
        if self.push:
            options["pushes"] = [each.request() for each in self.push]
        return JobRequest(**options, sources=self.sources, to=normalise(lake), mirror=self.name)

    def state(self, to: str | None = None) -> MirrorState:
        """The mirror as beat declares it."""
        return MirrorState(
            name=self.name,
            request=self.request(to).as_kwargs(),
            schedule=self.schedule,
            timezone=self.timezone,
            catch_up=tuple(parse_duration(wait).total_seconds() for wait in self.catch_up),
        )


class Upkeep(Value):
    """With neither `keep_versions` nor `keep_days`, every past version stays."""

    schedule: str = "0 5 * * sun"
    verify: bool = True
    keep_versions: int | None = Field(default=None, ge=0, le=99_999, strict=True)
    keep_days: float | None = Field(default=None, ge=0, le=99_999, strict=True)


class Config(Value):
    lake: str | None
    timezone: str
    mirrors: dict[str, Mirror]
    upkeep: Upkeep | None = None

    def upkeep_plan(self, to: str | None = None) -> UpkeepPlan | None:
        """It covers the mirrors' lakes or, with no mirror, the file's. `to` beats the file."""
        if not self.upkeep:
            return None
        own = to or self.lake
        mirrors: dict[str, list[str]] = {normalise(own): []} if own and not self.mirrors else {}
        for name, mirror in self.mirrors.items():
            mirrors.setdefault(mirror.request(to).to, []).append(name)
        if not mirrors:
            raise UsageError("[upkeep] has no lake. Set `lake` in the file, or INGEST_LAKE.")
        rules = self.upkeep.model_dump(exclude={"schedule"})
        requests = tuple(
            UpkeepRequest(lake=lake, mirrors=tuple(names), **rules)
            for lake, names in mirrors.items()
        )
        return UpkeepPlan(schedule=self.upkeep.schedule, timezone=self.timezone, requests=requests)

    def select(self, names: Collection[str]) -> list[Mirror]:
        """The mirrors of those names; all of them if none is given."""
        if not self.mirrors:
            raise UsageError(f"The config file {_NO_MIRROR}")
        for name in names:
            if name not in self.mirrors:
                raise UsageError(
                    f"The config file has no mirror {name!r}.{suggest(name, self.mirrors)}"
                    f" Its mirrors are {', '.join(self.mirrors)}."
                )
        return [self.mirrors[name] for name in dict.fromkeys(names or self.mirrors)]


class _TopLevel(Value):
    lake: str | None = None
    timezone: str = "UTC"
    mirrors: dict[str, dict[str, Any]] = Field(default_factory=dict)
    upkeep: dict[str, Any] | None = None


def load_config(path: Path) -> Config:
    """Read and check the whole file, so that no mirror fails at night over a typing error."""
    try:
        return _build(tomllib.loads(path.read_text(encoding="utf-8-sig")), path.absolute())
    except OSError as error:
        raise UsageError(f"Cannot read the config file {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}: line {line} is not UTF-8. Save the file as UTF-8.") from None
    except (tomllib.TOMLDecodeError, UsageError) as error:
        raise UsageError(f"{path}: {error}") from None


def with_password(entry: MirrorPush, mirror: str) -> PushRequest:
    """A password never travels through Redis, so the worker reads it where it was written."""
    wanted = PushRequest(**entry.options)
    for target in _targets(Path(entry.password_file), mirror) if entry.password_file else ():
        if target != wanted.target and without_password(target) == wanted.target:
            return replace(wanted, target=target)
    return wanted  # libpq looks in PGPASSWORD and ~/.pgpass.


def _targets(path: Path, mirror: str) -> Iterator[str]:
    try:
        configured = load_config(path).mirrors.get(mirror)
    except UsageError:
        # Beat goes on with the last good config, so a typo elsewhere must not hide the password.
        with suppress(OSError):
            for line in _TARGET.findall(path.read_text("utf-8", errors="replace")):
                with suppress(tomllib.TOMLDecodeError):
                    yield tomllib.loads(f"target = {line}")["target"]
    else:
        yield from (push.target for push in (configured.push if configured else ()))


def _build(document: dict[str, Any], path: Path) -> Config:
    top = _validate(_TopLevel, document, "")
    if not top.mirrors and top.upkeep is None:
        raise UsageError(f"it {_NO_MIRROR}")
    _at("timezone", _check_timezone, top.timezone)
    lake = _at("lake", partial(_lake, path.parent), top.lake)
    mirrors = {
        name: _mirror(name, {"lake": lake, "timezone": top.timezone, **table}, path)
        for name, table in top.mirrors.items()
    }
    upkeep = None if top.upkeep is None else _validate(Upkeep, top.upkeep, "upkeep.")
    if upkeep:
        _at("upkeep.schedule", parse_schedule, upkeep.schedule)
    return Config(lake=lake, timezone=top.timezone, mirrors=mirrors, upkeep=upkeep)


def _mirror(name: str, table: dict[str, Any], path: Path) -> Mirror:
    key, folder = f"mirrors.{name}", path.parent
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise UsageError(f"{key}: a mirror's name takes letters, digits, '_', '-' and '.'.")
    table = _at(f"{key}.layout", partial(with_file_contents, folder=folder), table)
    pushes = _pushes(f"{key}.push", table.get("push", []), path)
    mirror = _validate(Mirror, {**table, "push": pushes}, f"{key}.", name=name)
    _at(f"{key}.timezone", _check_timezone, mirror.timezone)
    if mirror.schedule is not None:
        _at(f"{key}.schedule", parse_schedule, mirror.schedule)
    if mirror.max_age is not None:
        _at(f"{key}.max_age", parse_duration, mirror.max_age)
    for index, wait in enumerate(mirror.catch_up):
        _at(f"{key}.catch_up[{index}]", parse_duration, wait)
    if mirror.dataset is not None:
        _at(f"{key}.dataset", check_dataset, mirror.dataset)
    for option, value in mirror.given_convert_options().items():
        _at(f"{key}.{option}", check_options, JobOptions(**{option: value}))
    if mirror.format:
        _at(f"{key}.format", format_named, mirror.format)
    _at(key, check_options, mirror.convert_options())  # Some are wrong only together.
    return replace(
        mirror,
        lake=_at(f"{key}.lake", partial(_lake, folder), mirror.lake),
        sources=tuple(
            _at(f"{key}.sources[{index}]", partial(_source, folder), source)
            for index, source in enumerate(mirror.sources)
        ),
    )


def _pushes(key: str, tables: object, path: Path) -> list[PushTable]:
    if not (isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
        raise UsageError(f"{key}: write each push as a [[{key}]] table with a `target`.")
    pushes = []
    for index, table in enumerate(tables):
        push = _validate(PushTable, table, f"{key}[{index}].", file=str(path))
        if push.target.startswith("delta+") and "://" not in push.target:
            folder = _beside(path.parent, push.target.removeprefix("delta+"))
            push = replace(push, target=f"delta+{folder}")
        _at(f"{key}[{index}]", PushTable.check, push)
        if push.dataset is not None:
            _at(f"{key}[{index}].dataset", check_dataset, push.dataset)
        pushes.append(push)
    return pushes


def _validate(model: type[_Model], table: Mapping[str, Any], prefix: str, **fixed: str) -> _Model:
    known = [key for key in model.model_fields if key not in fixed]
    for key in table:
        if key not in known:
            raise UsageError(f"{prefix}{key}: unknown key.{suggest(key, known)}")
    try:
        return model.model_validate({**table, **fixed})
    except ValidationError as error:
        raise UsageError(explain(error.errors(), lambda key: prefix + key)) from None


def _at(key: str, check: Callable[[Any], _Result], value: object) -> _Result:
    try:
        return check(value)
    except UsageError as error:
        raise UsageError(f"{key}: {error}") from None


def _check_timezone(name: str) -> None:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise UsageError(
            f"unknown time zone {name!r}.{suggest(name, available_timezones())}"
            " Use an IANA name, such as America/Sao_Paulo."
        ) from None


def _beside(folder: Path, path: str) -> str:
    """Relative paths start at the config file, wherever the command is run."""
    return (
        path
        if not path.strip() or path.startswith("~") or Path(path).anchor
        else f"{folder}/{path}"
    )


def _lake(folder: Path, location: str | None) -> str | None:
    if location is None:
        return None
    return normalise(location if "://" in location else _beside(folder, location))


def _source(folder: Path, uri: str) -> str:
    return parse_source(_beside(folder, uri) if is_path(uri) else uri).uri
