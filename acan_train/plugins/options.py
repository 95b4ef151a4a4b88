"""The base of every config: frozen, and strict about its keys."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from acan_data.errors import AcanError, listing


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Mapping[str, Any], what: str) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problems = [
                f"{'.'.join(map(str, problem['loc']))}: "
                + (
                    "unknown key"
                    if problem["type"] == "extra_forbidden"
                    else f"{problem['msg']}, not {problem['input']!r}"
                )
                for problem in error.errors()
            ]
            keys = ", ".join(cls.model_fields) or "none"
            raise AcanError(f"{listing(f'Bad {what}:', problems)}\nIts keys are: {keys}.") from None
