"""Reading config files: errors, limits, defaults, and one study per cohort."""

import pandas as pd
import pytest

from selectbench.config.loading import parse_config, read_config, read_yaml
from selectbench.config.split import SplitConfig
from selectbench.errors import InputError

DATA = "data: {builtin: rhc}"
ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{k}: &a{k} [{', '.join([f'*a{k - 1}'] * 9)}]\n" for k in range(1, 12)
)
ALIAS_CHAIN = "a0: &a0 [x]\n" + "".join(f"a{k}: &a{k} [*a{k - 1}]\n" for k in range(1, 5000))


@pytest.fixture
def read_text(tmp_path):
    def write_and_read(text):
        (tmp_path / "study.yaml").write_text(text)
        return read_config(tmp_path / "study.yaml")

    return write_and_read


def format_study(keys):
    return f"studies: {{a: {{{DATA}, {keys}}}}}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"study: {{a: {{{DATA}}}}}", "unknown key 'study'. Did you mean 'studies'"),
        (format_study("split: {fold: 3}"), "studies.a.split: unknown key 'fold'"),
        (format_study("split: {kind: site, folds: 3}"), "'folds' does not apply"),
        (format_study("split: {path: folds.csv}"), "'path' does not apply to 'kfold'"),
        (format_study("split: {kind: given, repeats: 2}"), "'repeats' does not apply"),
        (format_study("split: {kind: given, path: null}"), "needs 'path'"),
        (format_study("split: {repeats: 1000000000}"), "at most 10,000 outer splits"),
        (format_study("split: {folds: 200, repeats: 200}"), "at most 10,000 .* got 40,000"),
        (format_study("split: {inner_folds: 100000}"), "less than or equal to 1000"),
        (format_study("methods: [lasso, lasso]"), "lists 'lasso' twice"),
        (format_study("bootstrap: -1"), "studies.a.bootstrap: .* greater than"),
        (format_study("title: 2020-13-45"), "cannot read the config"),
        (f"studies: {{a: {{{DATA}}}, a: {{{DATA}}}}}", "the key 'a' is given twice"),
        ("studies: {a: {methods: [lasso]}}", "studies.a.data: Field required"),
        ("studies: [a]", "maps each study's name to its keys"),
        ("studies: {a: ", "cannot read the config"),
        ("", "a config is a mapping"),
        ("defaults: [a]\n" + format_study("title: t"), "'defaults' is a mapping"),
        ("defaults: {botstrap: 1}\n" + format_study("title: t"), "defaults: .* mean 'bootstrap'"),
        ("default: {}\n" + format_study("title: t"), "Did you mean 'defaults'"),
        ("studies: {a: {data: {path: '*.csv', outcome: y}}}", r"'\*.csv' matches no file"),
        ("studies: {a: {data: {builtin: []}}}", "the list is empty"),
        (f"studies: {{a: {{data: {{builtin: [rhc]}}}}, a-rhc: {{{DATA}}}}}", "two studies are"),
        ("studies: &a {a: *a}", "inside its own anchor"),
        pytest.param("studies: " + "[" * 5000 + "]" * 5000, "50 levels deep", id="nesting"),
        pytest.param(ALIAS_CHAIN, "50 levels deep", id="alias chain"),
        pytest.param(ALIAS_BOMB, "more than 1,000,000 values", id="alias bomb"),
    ],
)
def test_bad_config_names_its_error(read_text, text, message):
    with pytest.raises(InputError, match=message):
        read_text(text)


def test_merge_keys_and_aliases_are_accepted(read_text):
    config = read_text(f"studies: {{a: &a {{{DATA}, bootstrap: 5}}, b: {{<<: *a, bootstrap: 6}}}}")
    assert [study.bootstrap for study in config.studies.values()] == [5, 6]


def test_paths_are_relative_to_the_file_that_gives_the_data(tmp_path):
    files = [tmp_path / "first/study.yaml", tmp_path / "quick.yaml"]
    files[0].parent.mkdir()
    files[0].write_text("studies: {mine: {data: {path: cohort.csv, outcome: y}, split: given}}")
    files[1].write_text("studies: {mine: {bootstrap: 5}}")
    study = parse_config(read_yaml(files[0]), files).studies["mine"]
    assert study.data.files() == [tmp_path / "first/cohort.csv"]
    assert study.split.files() == [tmp_path / "first/folds.csv"]


def test_study_keys_override_defaults(read_text):
    first, second, third = read_text("""
defaults: {bootstrap: 7, methods: [lasso, mrmr], split: {repeats: 3}, data: {outcome: {column: y}}}
studies:
  first: {data: {path: a.csv}, split: {folds: 4}}
  second: {data: {path: a.csv, outcome: {time: t, event: e}}, split: {kind: holdout}}
  third: {data: {path: a.csv}, methods: [grasp], bootstrap: 0}
""").studies.values()
    assert (first.bootstrap, first.split.folds, first.split.repeats) == (7, 4, 3)
    assert (first.data.outcome.column, second.data.outcome.column) == ("y", None)
    assert second.split == SplitConfig(kind="holdout")
    assert (third.bootstrap, [method.name for method in third.methods]) == (0, ["grasp"])


def test_defaults_apply_to_the_studies_of_their_file(tmp_path):
    texts = {
        "a": f"defaults: {{bootstrap: 1, split: {{folds: 3}}}}\nstudies: {{a: {{{DATA}}}}}",
        "b": f"defaults: {{bootstrap: 2}}\nstudies: {{b: {{{DATA}}}}}",
        "overlay": "defaults: {suite: all}",
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    merged_values = {  # The merged files, and --config 'defaults={split: {repeats: 4}}'.
        "defaults": {"bootstrap": 2, "suite": "all", "split": {"folds": 3, "repeats": 4}},
        "studies": {name: {"data": {"builtin": "rhc"}} for name in "ab"},
    }
    studies = parse_config(merged_values, [tmp_path / name for name in texts]).studies.values()
    actual = [(s.bootstrap, s.suite, s.split.folds, s.split.repeats) for s in studies]
    assert actual == [(1, "all", 3, 4), (2, "all", 5, 4)]


@pytest.mark.parametrize(
    ("pattern", "paths_by_label"),
    [
        ("tables/*", {"a.1": "tables/a.1.csv", "b": "tables/b.csv.gz"}),
        ("sites/*/data.csv", {"leeds": "sites/leeds/data.csv", "york": "sites/york/data.csv"}),
    ],
)
def test_glob_gives_one_study_per_table(read_text, tmp_path, pattern, paths_by_label):
    for path in [*paths_by_label.values(), "tables/.hidden", "tables/~$a.xlsx"]:
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).touch()
    keys = f"data: {{path: '{pattern}', outcome: y}}, split: {{kind: given, path: '{{name}}.csv'}}"
    studies = read_text(f"studies: {{own: {{{keys}}}}}").studies
    assert {name: (s.data.files(), s.split.files()) for name, s in studies.items()} == {
        f"own-{label}": ([tmp_path / path], [tmp_path / f"{label}.csv"])
        for label, path in paths_by_label.items()
    }


def test_glob_refuses_tables_with_one_stem(read_text, tmp_path):
    for name in ("a.csv", "a.tsv"):
        (tmp_path / name).touch()
    with pytest.raises(InputError, match="would both be named 'a'"):
        read_text("studies: {own: {data: {path: 'a.*', outcome: y}}}")


def test_list_gives_one_study_per_named_cohort(read_text):
    studies = read_text("studies: {s: {data: {download: [bladder, radmlbench/Li2020]}}}").studies
    actual = {name: study.data.download for name, study in studies.items()}
    assert actual == {"s-bladder": "bladder", "s-Li2020": "radmlbench/Li2020"}


def test_split_fields_set_omits_kind_defaults():
    config = SplitConfig.model_validate("subsample")
    assert (config.repeats, config.model_fields_set) == (20, {"kind"})
    assert SplitConfig(repeats=1).model_fields_set == {"repeats"}


def test_split_takes_a_data_frame_and_never_serialises_it():
    config = SplitConfig(kind="given", path=pd.DataFrame({"id": ["secret"], "fold": [1]}))
    assert config.files() == []
    assert "secret" not in config.model_dump_json() + repr(config)
