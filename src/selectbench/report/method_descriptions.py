"""Render a selection method's description as text with citation marks."""

from selectbench.config.study import ComponentConfig
from selectbench.methods.registry import describe_method
from selectbench.report.citations import Citations


def render_method_description(config: ComponentConfig, cite: Citations) -> str:
    """Return the method's name and clauses, then its label and other options in parentheses."""
    description = describe_method(config)
    phrases = [description.name + cite(*description.references)]
    phrases += [clause.text + cite(*clause.references) for clause in description.clauses]
    settings = [f"“{config.label}”", *(f"{key} = {value}" for key, value in description.options)]
    return f"{', '.join(phrases)} ({', '.join(settings)})"
