"""The base of every config: frozen, and strict about its keys."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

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


class Part(Options):
    """Some of a recipe's keys, defined beside the code that reads them. A run has only the parts that it uses."""

    read_by: ClassVar[str] = "every run"
    """Which runs have this part, for the message that refuses its keys in the others."""

    @classmethod
    def taken_from(cls, recipe: Mapping[str, Any]) -> Self:
        return cls.parse({key: value for key, value in recipe.items() if key in cls.model_fields}, "recipe")

    def idle_keys(self, network: Any) -> dict[str, str]:
        """Its keys that another setting turns off, each with the reason. `network` describes the run's model."""
        return {}
