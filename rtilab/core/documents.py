"""YAML files read into frozen models that reject what they do not know."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from rtilab.core.errors import RtilabError, some, unknown
from rtilab.core.files import read_text, write_durably

MAX_NESTING = 20
_TYPE_NAME = re.compile(r"constrained-|[a-z-]+\[")


def with_decimal_point(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    if not isinstance(value, str):
        return value
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", value):
        raise ValueError(f"'{value}' could be a fraction or thousands; write it with a point or no comma")
    return value.replace(",", ".")


def one_of(*valid: str) -> BeforeValidator:
    """For a Literal field: ignore letter case, and name the nearest choice after a slip."""

    def check(value: object) -> object:
        if (lowered := str(value).strip().lower()) not in valid:
            raise ValueError(unknown("value", str(value), valid))
        return lowered

    return BeforeValidator(check)


def checked_by(parse: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A validator from a function that raises our own error, so that its message names the key too."""

    def check(value: Any) -> Any:
        try:
            return parse(value)
        except RtilabError as error:
            raise ValueError(error) from None

    return check


def formats_up_to(latest: int) -> BeforeValidator:
    def check(value: object) -> object:
        if str(value) not in map(str, range(1, latest + 1)):
            raise ValueError(f"is {value}, but this release reads up to format {latest}; upgrade rtilab")
        return value

    return BeforeValidator(check)


Number = Annotated[float, BeforeValidator(with_decimal_point)]
FormatOne = Annotated[int, formats_up_to(1)]


_TEXT_TYPES = (str, str | None, tuple[str, ...], Path, Path | None)


def _as_text(value: object) -> object:
    if isinstance(value, list):
        return list(map(_as_text, value))
    return str(value).lower() if isinstance(value, int | float) else value


class Document(BaseModel):
    """Base of every profile and stored YAML file. Keys may be in any letter case."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        tidy = {str(key).strip().lower().replace("-", "_"): value for key, value in data.items()}
        if len(tidy) < len(data):
            raise ValueError("a key is given twice, in different spellings")
        if cls.model_config["extra"] == "forbid":
            for key in tidy.keys() - cls.model_fields.keys():
                raise ValueError(unknown("key", key, cls.model_fields))
        # "notes:" with nothing after it is as good as left out.
        fields = cls.model_fields
        return {
            key: _as_text(value) if key in fields and fields[key].annotation in _TEXT_TYPES else value
            for key, value in tidy.items()
            if value is not None or key not in fields
        }


D = TypeVar("D", bound=Document)


def validated(model: type[D], data: object, source: object = "", under: str = "") -> D:
    """Build `model` from plain data. A mistake is reported with `source` and the key's path."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problems, told = [], set()
        for problem in error.errors():
            # A value that may be of several types fails once for each, under that type's name.
            path = tuple(takewhile(lambda part: not _TYPE_NAME.match(str(part)), problem["loc"]))
            key = ".".join(str(part) for part in (under, *path) if part != "")
            message = problem["msg"].removeprefix("Value error, ").replace("Field required", "is missing")
            if key not in told:
                problems.append(f"{key}: {message}" if key else message)
            told.add(key)
        raise RtilabError(f"{source}{': ' if source else ''}{some(problems, 3, '; ')}") from None


def _mistake(problem: str, place: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=place.start_mark)


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise _mistake(f"'{key.value}' is given twice", key)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _as_typed(_: object, node: yaml.ScalarNode) -> object:
    """A number only if it reads back as it was typed. A field that wants one converts the rest.

    YAML 1.1 reads 010 as eight, 1923.10 as 1923.1, `no` as false and a date as an object.
    """
    text = node.value
    for number in (int, float):
        with suppress(ValueError):
            if str(number(text)) == text:
                return number(text)
    return {"true": True, "false": False, "": None, "~": None, "null": None}.get(text, text)


for _tag in ("int", "float", "bool", "null", "timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _as_typed)


def _check_structure(text: str) -> None:
    depth = 0
    for step in yaml.parse(text, _Loader):
        depth += isinstance(step, yaml.CollectionStartEvent) - isinstance(step, yaml.CollectionEndEvent)
        if depth > MAX_NESTING:
            raise _mistake(f"nested more than {MAX_NESTING} deep", step)
        # A few lines of aliases can expand to gigabytes.
        if isinstance(step, yaml.AliasEvent):
            raise _mistake("aliases (*name) are not supported", step)


def read_yaml(path: Path) -> dict[str, Any]:
    # Text pasted from a web page or a word processor has non-breaking spaces.
    text = read_text(path).replace("\xa0", " ")
    try:
        _check_structure(text)
        data = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        tabbed = "\t" in "".join(text.splitlines()[line : line + 1])
        hint = " (indent with spaces, not tabs)" if tabbed else ""
        raise RtilabError(f"{path}, line {line + 1}: {error.problem}{hint}") from None
    except yaml.YAMLError:
        raise RtilabError(f"{path}: not a YAML text file") from None
    if not isinstance(data, dict):
        raise RtilabError(f"{path}: expected lines of 'key: value'")
    return data


def read_document(model: type[D], path: Path) -> D:
    return validated(model, read_yaml(path), path)


def write_document(path: Path, document: Document) -> None:
    data = document.model_dump(mode="json", exclude_none=True)
    text = yaml.safe_dump(data, sort_keys=False, allow_unicode=True, default_flow_style=None, width=110)
    write_durably(path, text.encode())
