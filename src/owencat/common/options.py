"""Options are declared once, as fields: each is a keyword, a TOML key and a flag."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, Self, TypeVar, get_args, get_origin

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from owencat.common.errors import did_you_mean, refuse

T = TypeVar("T")


def _split_list(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",")]
    if hasattr(value, "tolist"):
        value = value.tolist()
    return [value] if isinstance(value, int | float) else value


def _split_pairs(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    pairs = [part.partition("=") for part in value.split(",")]
    if not all(sign for _, sign, _ in pairs):
        raise ValueError("write NAME=VALUE, with commas between pairs")
    named = {name.strip(): text.strip() for name, _, text in pairs}
    if len(named) < len(pairs):
        raise ValueError("a name is given twice")
    return named


# On the command line a list is written `1,2` and a mapping `a=1,b=2`.
Listed = Annotated[T, BeforeValidator(_split_list)]
Paired = Annotated[T, BeforeValidator(_split_pairs)]


def choices_of(kind: Any) -> tuple[str, ...]:
    """The choices of an option whose type is a `Literal`. Any other option has none."""
    kind, *rest = get_args(kind) if type(None) in get_args(kind) else (kind,)
    return get_args(kind) if get_origin(kind) is Literal and len(rest) < 2 else ()


class Options(BaseModel):
    """A frozen set of options. A field's docstring is its help text."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @field_validator("*", mode="before")
    @classmethod
    def _plain_value(cls, value: Any, about: ValidationInfo) -> Any:
        kind = cls.model_fields[about.field_name or ""].annotation
        if isinstance(value, str):
            return value.lower() if value.lower() in choices_of(kind) else value
        if type(value).__module__ == "numpy" and not value.shape:
            value = value.item()
        if isinstance(value, bool) and kind is not Any and bool not in (kind, *get_args(kind)):
            raise ValueError("this takes a value, not true or false")
        return value

    @classmethod
    def of(cls, values: Mapping[str, Any], subject: str = "options") -> Self:
        """Check `values`, and report every fault in one InputError."""
        return cls._checked(cls.model_validate, dict(values), subject)

    @classmethod
    def take(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Remove this model's options from `values`, and return them."""
        return {name: values.pop(name) for name in list(values) if name in cls.model_fields}

    @classmethod
    def of_json(cls, text: str | bytes, subject: str) -> Self:
        """Check options that are given as JSON text, in the same way as `of`."""
        return cls._checked(cls.model_validate_json, text, subject)

    @classmethod
    def _checked(cls, validate: Callable[[Any], Self], source: Any, subject: str) -> Self:
        try:
            return validate(source)
        except ValidationError as error:
            faults = [cls._explain(fault) for fault in error.errors()]
        refuse(subject, list(dict.fromkeys(faults)))
        raise AssertionError("a failed validation has a fault")

    @classmethod
    def _explain(cls, fault: Mapping[str, Any]) -> str:
        name = ".".join(str(part) for part in fault["loc"])
        if fault["type"] == "extra_forbidden":
            return f"{name} is not an option{did_you_mean(name, cls.model_fields)}"
        cause = str(fault["msg"]).removeprefix("Value error, ")
        if not name:
            return cause
        if fault["type"] == "missing":
            return f"{name} is missing"
        return f"{name} = {fault['input']!r:.80}: {cause[:1].lower()}{cause[1:]}"
