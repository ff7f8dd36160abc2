"""The tasks and the fitted attributes that a selector declares."""

import numpy as np
import pytest
from methods.tables import make_table
from sklearn.exceptions import NotFittedError

from selectbench.errors import InputError
from selectbench.methods.base import Selector, declare_parameters
from selectbench.methods.registry import METHOD_NAMES, make_selector
from selectbench.records import DatasetMetadata
from selectbench.tasks import TASKS, ContinuousOutcome
from selectbench.tasks.continuous import ContinuousTask


class CountTask(ContinuousTask):
    name = "count"


class CountOutcome(ContinuousOutcome):
    task = CountTask()


@pytest.mark.parametrize("name", METHOD_NAMES)
def test_undeclared_task_is_refused(name, monkeypatch):
    monkeypatch.setitem(TASKS, "count", CountOutcome.task)
    selector, (X, y) = make_selector(name), make_table("continuous")
    message = "does not support count outcomes. It supports 'binary', "
    with pytest.raises(InputError, match=message):
        selector.check_study(DatasetMetadata("count", 100, 10, keep=True, sources=("site",)))
    with pytest.raises(InputError, match=message):
        selector.fit(X, CountOutcome(y))


def test_undeclared_detail_is_not_an_attribute():
    @declare_parameters
    class DetailSelector(Selector):
        def _select(self, problem):
            return problem.select_kept().add_details(internal=1, coef=np.ones(12))

    selector = DetailSelector().fit(*make_table())
    assert not hasattr(selector, "internal_")
    assert selector.coef_ is None


def test_fitted_attributes_follow_last_fit():
    selector, (X, y) = make_selector("lasso", n_lambdas=8), make_table()
    with pytest.raises(NotFittedError):
        _ = selector.lambda_
    assert selector.fit(X, y).lambda_ in selector.cv_.lambdas
    assert selector.set_params(lam=0.1).fit(X, y).lambda_ == 0.1
    assert not hasattr(selector, "cv_")
    assert not hasattr(selector, "frequency_")
