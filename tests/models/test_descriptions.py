"""Each model's description states what its fit does."""

import subprocess
import sys

import pytest

from selectbench import references
from selectbench.config.study import ComponentConfig
from selectbench.models.forest import _get_default_tree_count
from selectbench.models.registry import MODELS, describe_model, get_model_display_name
from selectbench.models.ridge import MIN_EVENTS_PER_COLUMN
from selectbench.report.citations import Citations
from selectbench.report.model_descriptions import render_model_description
from selectbench.tasks import TASKS


def render_model(config, task_name="binary"):
    return render_model_description(ComponentConfig.model_validate(config), task_name, Citations())


@pytest.mark.parametrize("name", MODELS)
def test_every_model_has_description(name):
    for task in MODELS[name].tasks:
        description = describe_model(ComponentConfig.model_validate(name), task)
        assert description.name
        assert description.clauses
        assert description.options == ()


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_default_model_description_states_ridge_rule(task):
    expected = f"fewer than {MIN_EVENTS_PER_COLUMN} {task.information_unit} per column"
    assert expected in render_model(task.default_model, task.name)


def test_forest_description_states_default_tree_count():
    assert [_get_default_tree_count(n) for n in (10, 10_000, 20_000, 10**6)] == [300, 300, 150, 150]
    assert "300 trees, falling to 150 between 10,000 and 20,000" in render_model("random_forest")


@pytest.mark.parametrize(
    ("task_name", "name", "reference"),
    [
        ("binary", "a random forest", references.RANDOM_FOREST),
        ("survival", "a random survival forest", references.SURVIVAL_FOREST),
    ],
)
def test_forest_name_and_reference_depend_on_task(task_name, name, reference):
    description = describe_model(ComponentConfig.model_validate("random_forest"), TASKS[task_name])
    assert (description.name, description.references) == (name, (reference,))


@pytest.mark.parametrize(
    ("config", "present", "absent"),
    [
        ({"name": "logistic", "ridge": 0.1}, "ridge = 0.1", "marginal likelihood"),
        ({"name": "logistic", "trials": 30}, "marginal likelihood", "fewer than"),
        ({"name": "logistic", "class_weight": "balanced"}, "class_weight = balanced", "ridge ="),
        ({"name": "lda", "label": "baseline"}, "(“baseline”)", "“lda”"),
        ({"name": "random_forest", "n_estimators": 50}, "50 trees", "n_estimators"),
        ({"name": "random_forest", "trials": 9}, "out-of-bag error in 9 trials", "trials ="),
        ({"name": "xgboost", "n_estimators": 50}, "50 trees", "early stopping"),
        ({"name": "xgboost", "trials": 9}, "Optuna [2]", "out-of-bag"),
        ({"name": "xgboost", "max_depth": 2}, "max_depth = 2", "Optuna"),
    ],
)
def test_options_change_description(config, present, absent):
    assert present in render_model(config)
    assert absent not in render_model(config)


def test_display_name_of_model_and_of_custom_label():
    assert get_model_display_name("cox") == "Cox regression"
    assert get_model_display_name("baseline") == "the model baseline"


def test_describing_models_imports_no_fitting_library():
    script = (
        "import sys\n"
        "from selectbench.models.registry import MODELS\n"
        "for spec in MODELS.values():\n"
        "    for task in spec.tasks:\n"
        "        spec.describe(spec.options_type(), task)\n"
        "print({'sklearn', 'numba', 'xgboost', 'optuna', 'scipy', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"set()"
