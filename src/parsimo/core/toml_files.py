"""TOML files checked against a model, with errors in the file's own terms."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from . import limits
from .errors import InputError, suggest
from .reading import read_text


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("true or false stands where a number belongs. Give a number.")
    return value


Whole = Annotated[int, BeforeValidator(_not_a_flag)]
Number = Annotated[float, BeforeValidator(_not_a_flag)]


class Table(BaseModel):
    """A TOML table. Its keys may be in any letter case, with - for _; an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        known = [field.alias or name for name, field in cls.model_fields.items()]
        folded: dict[str, Any] = {}
        for key, value in table.items():
            name = key.strip().lower().replace("-", "_")
            if name not in known:
                raise ValueError(f'"{key}" is not a setting. {suggest(name, known)}')
            if name in folded:
                raise ValueError(f'"{name}" is set twice. Keep one.')
            folded[name] = value
        return folded


Model = TypeVar("Model", bound=BaseModel)


#: Strings and comments, which stay as they are, or else what a word processor or a web page puts in.
_TYPESET = re.compile(
    r""""{3}(?:\\.|[^\\])*?(?:"{3}|\Z)|'{3}.*?(?:'{3}|\Z)|"(?:\\.|[^"\\\n])*"?|'[^'\n]*'?|#[^\n]*"""
    r"|(?P<space>[^\S\t\r\n ]|[\u200b\ufeff])|(?P<minus>[\u2212\u2013])",
    re.DOTALL,
)


def _as_typed(match: re.Match[str]) -> str:
    return " " if match["space"] else "-" if match["minus"] else match[0]


def read_toml(path: Path, model: type[Model]) -> Model:
    text = re.sub("\r\n?", "\n", read_text(path, limits.STUDY_FILE_BYTES))
    try:
        return model.model_validate(tomllib.loads(_TYPESET.sub(_as_typed, text)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid TOML: {error}.\nPut text in straight quotes, write numbers as 0.5 or 1e-3, "
            "true and false in lower case, and / in paths."
        ) from None
    except ValidationError as error:
        raise InputError("\n".join(f"{path}: {_explain(detail)}" for detail in error.errors()[:5])) from None


def _explain(detail: Any) -> str:
    where = ".".join(str(part) for part in detail["loc"])
    if detail["type"] == "missing":
        return f'"{where}" is missing. Add it.'
    if detail["type"] == "value_error":
        return f"{f'in {where}, ' if where else ''}{detail['ctx']['error']}"
    wanted = "Input should be a table" if detail["type"] == "model_type" else detail["msg"]
    return f"{where} is {detail['input']!r:.80}. {wanted.replace('Input', 'It')}."
