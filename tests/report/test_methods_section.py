"""The methods section, the TRIPOD+AI table and the provenance follow the study's config."""

import re

import yaml

from selectbench.config.study import Study
from selectbench.report.tripod import CHECKLIST_ITEMS


def test_methods_section_follows_config(make_study):
    _, kfold_page = make_study().render()
    config = {"calibrate": True, "threshold": "youden", "bootstrap": 200}
    _, holdout_page = make_study(split="holdout", config=config).render()
    kfold, holdout = kfold_page.get_class_text("prose"), holdout_page.get_class_text("prose")
    for term in ("5-fold cross-validation, stratified", "widened", "bias-corrected", "1,000 boot"):
        assert term in kfold
        assert term not in holdout
    for term in ("hold-out of 20%", "Platt", "Youden", "5 inner folds", "200 bootstrap"):
        assert term in holdout
        assert term not in kfold


def test_citations_are_numbered_in_order_and_all_listed(make_study):
    _, page = make_study(row_count=150, task_name="survival").render()
    marks = re.findall(r" \[([\d, ]+)\]", page.text)
    cited = list(dict.fromkeys(int(number) for mark in marks for number in mark.split(",")))
    references = page.root.find_by_attribute("class", "references").find_all("li")
    assert cited == list(range(1, len(references) + 1))


def test_each_tripod_item_is_filled_in_or_listed_as_unfilled(make_study):
    _, page = make_study().render()
    section = page.root.find_by_attribute("id", "tripod")
    filled = [row.find_all("td")[0].text for row in section.find_all("tr")[1:]]
    note = section.find_by_attribute("class", "note").text
    unfilled = re.findall(r"\d+[a-g]?", note.rpartition(":")[2])
    assert len(CHECKLIST_ITEMS) == 52
    assert sorted(filled + unfilled) == sorted(CHECKLIST_ITEMS)


def test_shown_config_equals_study_config(make_study):
    config = {
        "data": {"simulate": {"design": "radiomics", "rows": 200}, "exclude": ["glcm_*"]},
        "split": {"kind": "subsample", "test_size": 0.2, "repeats": 1},
        "methods": ["grasp", {"name": "varfs", "label": "lasso", "beta": 2}, "all_features"],
        "preprocess": {"most_variable": 50},
    }
    _, page = make_study(config=config).render()
    (block,) = page.root.find_all("pre")
    shown = yaml.safe_load("".join(block.children))["studies"]["mortality"]
    assert Study(**shown).model_dump() == Study(**config, models=["logistic"]).model_dump()
