"""Render a model's description for the methods section."""

from selectbench.config.study import ComponentConfig
from selectbench.models.registry import describe_model
from selectbench.report.citations import Citations
from selectbench.tasks import TASKS


def render_model_description(config: ComponentConfig, task_name: str, cite: Citations) -> str:
    """Return the model's name and clauses with citation marks, then its label and options."""
    description = describe_model(config, TASKS[task_name])
    phrases = [description.name + cite(*description.references)]
    phrases += [clause.text + cite(*clause.references) for clause in description.clauses]
    details = [f"“{config.label}”", *(f"{key} = {value}" for key, value in description.options)]
    return f"{', '.join(phrases)} ({', '.join(details)})"
