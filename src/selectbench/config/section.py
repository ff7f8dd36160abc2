"""The base of every section of the config."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, model_validator

from selectbench.errors import suggest_name

Fraction = Annotated[float, Field(gt=0, lt=1)]


class Section(BaseModel):
    """A frozen mapping in which an unknown key is an error that suggests the closest valid key."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, serialize_by_alias=True)

    @model_validator(mode="before")
    @classmethod
    def _check_unknown_keys(cls, values: Any) -> Any:
        valid_keys = [field.alias or name for name, field in cls.model_fields.items()]
        for key in values if isinstance(values, dict) else ():
            if key not in valid_keys:
                raise ValueError(f"unknown key {key!r}. {suggest_name(str(key), valid_keys)}")
        return values
