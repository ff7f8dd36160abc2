"""The columns of ``subgroups``."""

import numpy as np
import pytest

from selectbench.errors import InputError


def test_subgroups_keep_their_role_and_follow_the_rows(load, save, frame):
    frame["band"] = np.where(frame.age < 65, "young", "old")
    frame.loc[1, "sex"], frame.loc[0, "died"] = "NA", ""
    external = frame[30:].drop(columns="band").assign(sex=frame.sex.str.upper())
    cohort = load(
        frame[:30],
        subgroups=["SEX", "band"],
        exclude="band",
        external={"b": save(external, "b.csv")},
    )
    assert {"sex", "band"} & set(cohort.main.predictors) == {"sex"}
    expected = {"sex": ["", *frame.sex[2:30]], "band": frame.band[1:30].tolist()}
    assert cohort.main.subgroups.to_dict("list") == expected
    assert cohort.main.take(np.array([4, 2])).subgroups.band.tolist() == frame.band[[5, 3]].tolist()
    assert cohort.external["b"].subgroups.to_dict("list") == {"sex": frame.sex[30:].tolist()}


@pytest.mark.parametrize(
    ("name", "expected_message"),
    [("crp", "38 distinct values"), ("died", "column of the outcome"), ("sx", "not a column")],
)
def test_invalid_subgroup_is_rejected(load, frame, name, expected_message):
    with pytest.raises(InputError, match=expected_message):
        load(frame, subgroups=name)
