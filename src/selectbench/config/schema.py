"""The JSON schema of a config file as users write it, with its shorthands."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from selectbench.config.loading import Config

_SCALAR = {"type": ["string", "number", "boolean"]}


class _ShorthandSchemaGenerator(GenerateJsonSchema):
    """A validator that runs before a field's type expands a shorthand, which the schema accepts."""

    def function_before_schema(self, schema: Any) -> JsonSchemaValue:
        expanded = self.generate_inner(schema["schema"])
        if "properties" in expanded:  # a section's own validator
            return expanded
        if schema["schema"]["type"] == "str":
            return dict(_SCALAR)
        if expanded.get("type") == "array":
            return {"anyOf": [expanded, expanded["items"]]}
        return {"anyOf": [expanded, _SCALAR, {"type": "array", "items": _SCALAR}]}

    def str_schema(self, schema: Any) -> JsonSchemaValue:
        """A section converts a number to text."""
        return super().str_schema(schema) | {"type": ["string", "number"]}

    def function_plain_schema(self, schema: Any) -> JsonSchemaValue:
        return {"type": "string", "description": "A path, relative to the config file."}


def build_schema() -> dict[str, Any]:
    """Return the schema. ``selectbench check`` also checks the combinations of keys."""
    schema = Config.model_json_schema(schema_generator=_ShorthandSchemaGenerator)
    sections = schema["$defs"]
    for section in (schema, *sections.values()):
        if "properties" in section:
            section["additionalProperties"] = False
            section.pop("description", None)  # The classes' docstrings are for programmers.
    # `defaults`, or another config file, may give a study's required keys.
    del sections["Study"]["required"]
    schema["properties"]["defaults"] = {"$ref": "#/$defs/Study"}
    schema |= {"description": "A selectbench config.", "title": "selectbench", "required": []}
    for key in ("builtin", "download"):  # A list makes one study of each cohort.
        sections["DataConfig"]["properties"][key]["anyOf"].append({"type": "array"})
    table_keys = sections["TableConfig"]["properties"]
    external = sections["ExternalConfig"]
    external["properties"] = table_keys | external["properties"]
    sections["SplitConfig"] = {
        "anyOf": [sections["SplitConfig"], sections["SplitConfig"]["properties"]["kind"]]
    }
    sections["ComponentConfig"] = {
        "description": "A method or a model: its name, or a mapping whose other keys are options.",
        "type": ["string", "object"],
        "properties": {"name": {"type": "string"}, "label": _SCALAR},
        "required": ["name"],
    }
    return {"$schema": _ShorthandSchemaGenerator.schema_dialect, **schema}


def format_schema() -> str:
    return json.dumps(build_schema(), indent=1, ensure_ascii=False)
