"""The declaration and validation of a selector's parameters."""

from dataclasses import dataclass
from functools import cache
from typing import Any, dataclass_transform

import numpy as np
from pydantic import TypeAdapter, ValidationError

from selectbench.errors import InputError


@dataclass_transform(kw_only_default=True, eq_default=False)
def declare_parameters[Class: type](cls: Class) -> Class:
    """Make a selector's annotated attributes, and those it inherits, its keyword parameters."""
    dataclass(kw_only=True, eq=False, repr=False)(cls)
    return cls


def is_default(value: Any, default: Any) -> bool:
    """Compare by value, except that a number never equals a bool: `screen=0` is a threshold."""
    return value is default if isinstance(default, bool) else bool(value == default)


_get_type_adapter = cache(TypeAdapter)


def check_value(name: str, annotation: Any, value: Any) -> None:
    python_value = value.item() if isinstance(value, np.generic) else value
    try:
        _get_type_adapter(annotation).validate_python(
            list(python_value) if type(python_value) is tuple else python_value, strict=True
        )
    except ValidationError as error:
        expected = dict.fromkeys(e["msg"].removeprefix("Input should be ") for e in error.errors())
        raise InputError(
            f"{name!r} cannot be {value!r}. Expected: {', or '.join(expected)}."
        ) from None
