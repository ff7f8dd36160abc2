"""Rendering of the HTML templates, with all text escaped."""

from functools import cache
from typing import Any

import jinja2


def render_template(name: str, /, **context: Any) -> str:
    return _get_environment().get_template(name).render(context)


@cache
def _get_environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("selectbench.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
