"""Flags that several commands share, and those that come from `ingest.core.options`."""

import inspect
from collections.abc import Callable, Collection
from functools import wraps
from typing import Annotated, Any, get_origin

from pydantic.fields import FieldInfo
from typer import Argument, Option

from ingest.core.errors import UsageError
from ingest.core.options import ConvertOptions, Flag, split_names

Command = Callable[..., None]

Json = Annotated[bool, Option("--json", help="Print one JSON document on stdout.")]
Wait = Annotated[bool, Option("--wait", help="Follow the job to its end.")]
Concurrency = Annotated[
    int | None,
    Option(min=1, max=64, help="Downloads at once, and conversions as the cores allow."),
]
LakeArgument = Annotated[str, Argument(metavar="LAKE", help="A folder or s3://bucket/prefix.")]


def with_options(
    model: type[ConvertOptions], without: Collection[str] = ()
) -> Callable[[Command], Command]:
    """Give a command a flag for each of the model's fields.

    Its `**options` receive only those that were typed, so that a config file or the lake can
    supply the others.
    """
    fields = {name: field for name, field in model.model_fields.items() if name not in without}

    def add_flags(command: Command) -> Command:
        @wraps(command)
        def call(**arguments: Any) -> None:
            for name, field in fields.items():
                if (typed := arguments.pop(name)) is not None:
                    arguments[name] = _value(name, field, typed)
            command(**arguments)

        signature = inspect.signature(command)
        own = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
        parameters = [*own, *(_parameter(name, field) for name, field in fields.items())]
        vars(call)["__signature__"] = signature.replace(parameters=parameters)
        call.__annotations__ = {each.name: each.annotation for each in parameters}
        return call

    return add_flags


def _spelling(name: str, field: FieldInfo) -> tuple[str, str | None]:
    """The flag, and the placeholder of its value."""
    flag = next((each for each in reversed(field.metadata) if isinstance(each, Flag)), None)
    return (flag and flag.name) or f"--{name.replace('_', '-')}", flag.metavar if flag else None


def _parameter(name: str, field: FieldInfo) -> inspect.Parameter:
    flag, metavar = _spelling(name, field)
    repeats = get_origin(field.annotation) in (tuple, dict)
    kind: Any = list[str] if repeats else field.annotation
    option = Option(
        f"{flag}/--no-{flag.removeprefix('--')}" if field.default is True else flag,
        metavar=metavar,
        help=f"{field.description}{' Repeatable.' * repeats}",
        show_default=False,
        rich_help_panel="Reading" if name in ConvertOptions.model_fields else None,
    )
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[kind | None, option],
    )


def _value(name: str, field: FieldInfo, typed: Any) -> object:
    if get_origin(field.annotation) is tuple:
        return split_names(",".join(typed))
    if get_origin(field.annotation) is dict:
        pairs = [text.rpartition("=") for text in typed]
        for key, equals, value in pairs:
            if not key:
                flag, metavar = _spelling(name, field)
                raise UsageError(f"{flag} takes {metavar}, not {equals + value!r}.")
        return {key: value for key, _, value in pairs}
    return typed
