import json
import re

import pytest
import yaml
from jsonschema import Draft202012Validator
from studies import ROOT

from selectbench.config.schema import build_schema


@pytest.fixture(scope="module")
def validator():
    schema = build_schema()
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def test_the_committed_schema_is_current():
    committed = json.loads((ROOT / "workflow/schemas/config.schema.json").read_bytes())
    assert committed == build_schema(), "run: make schema"


def test_the_shipped_and_documented_configs_are_valid(validator):
    texts = [path.read_text() for path in ROOT.glob("config/*.yaml")]
    for page in [*ROOT.glob("docs/*.md"), ROOT / "README.md", ROOT / "config/README.md"]:
        blocks = re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)
        texts += [block for block in blocks if re.search("^studies:", block, re.MULTILINE)]
    assert len(texts) > 3
    for text in texts:
        validator.validate(json.loads(json.dumps(yaml.safe_load(text), default=str)))


@pytest.mark.parametrize(
    ("study", "is_valid"),
    [
        ("{data: {path: a.csv, outcome: died, missing: [-9], where: {age: 1}}, split: site}", True),
        (
            "{data: {path: [a.csv, {path: b.csv}], external: {york: {path: y.xlsx, sheet: 1}}}}",
            True,
        ),
        ("{methods: [lasso, {name: lasso, n_features: 5, label: 5}]}", True),
        ("{bootstraps: 10}", False),
        ("{bootstrap: -1}", False),
        ("{data: {outcome: {colum: died}}}", False),
        ("{data: {path: [{path: a.csv, shet: 1}]}}", False),
        ("{split: kfolds}", False),
        ("{methods: [{label: a}]}", False),
    ],
)
def test_shorthands_are_valid_and_typos_are_not(validator, study, is_valid):
    assert validator.is_valid({"studies": {"a": yaml.safe_load(study)}}) == is_valid
