"""Typed settings, from TOML."""

import json
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from mien.errors import MienError


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def read(cls, file: Path | None, overrides: Sequence[str]) -> Self:
        """The defaults, then a TOML file, then overrides such as "encoder.steps=500" or
        "input.source=raw"."""
        try:
            values = cls().model_dump()
            _update(values, tomllib.loads(file.read_text(encoding="utf-8-sig")) if file else {})
            for override in overrides:
                _update(values, _parsed(override))
            return cls.model_validate(values)
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise MienError(f"the settings are not valid: {'; '.join(problems)}") from error
        except ValueError as error:
            raise MienError(f"the settings are not TOML, such as encoder.steps=500: {error}") from error


def _parsed(override: str) -> dict[str, Any]:
    """A value that is not TOML is text, because a shell strips the quotes that would say so."""
    try:
        return tomllib.loads(override)
    except tomllib.TOMLDecodeError:
        name, equals, value = override.partition("=")
        return tomllib.loads(f"{name}{equals}{json.dumps(value.strip(), ensure_ascii=False)}")


def _update(values: dict[str, Any], changes: dict[str, Any]) -> None:
    for name, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(values.get(name), dict)
        values[name] = {**values[name], **value} if both_tables else value
