import resource

import pandas as pd
import pytest

from selectbench.store import (
    MANIFEST_NAME,
    clear_directory,
    save_pickle,
    update_directory,
    write_json,
)
from selectbench.tables import read_tables, write_tables


def write_files(directory, **texts):
    for name, text in texts.items():
        (directory / name).write_text(text)


def read_files(directory):
    return {path.name: path.read_text() for path in directory.glob("[!.]*")}


def test_a_write_that_exceeds_the_file_size_limit_leaves_the_old_file_whole(tmp_path):
    save_pickle(tmp_path / "result", "old")
    before = (tmp_path / "result").read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10**7, limits[1]))
    try:
        with pytest.raises(OSError, match=r"too large.*result"):
            save_pickle(tmp_path / "result", bytes(2 * 10**7))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_an_update_removes_its_earlier_files_and_loses_none_of_the_users(tmp_path):
    target = tmp_path / "figures"
    with update_directory(target) as directory:
        write_files(directory, obsolete="1", edited="1", replaced="1")
    write_files(target, edited="user", added="user", colliding="user")
    with update_directory(target) as directory:
        write_files(directory, edited="2", replaced="2", colliding="2")
    assert read_files(target) == {
        **dict.fromkeys(["edited", "replaced", "colliding"], "2"),
        **dict.fromkeys(["added", "edited.bak", "colliding.bak"], "user"),
    }


def test_a_failed_update_changes_nothing(tmp_path):
    def update(text, divisor):
        with update_directory(tmp_path / "model") as directory:
            write_files(directory, archive=text, ratio=str(1 / divisor))

    update("old", 1)
    with pytest.raises(ZeroDivisionError):
        update("new", 0)
    assert read_files(tmp_path / "model") == {"archive": "old", "ratio": "1.0"}
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_a_manifest_cannot_name_a_file_outside_its_directory(tmp_path):
    write_files(tmp_path, data="user")
    write_json(tmp_path / "model" / MANIFEST_NAME, {"../data": "", str(tmp_path / "data"): ""})
    clear_directory(tmp_path / "model")
    assert (tmp_path / "data").read_text() == "user"


def test_only_a_table_with_ids_is_private(tmp_path):
    tables = {"predictions": pd.DataFrame({"id": ["a"]}), "roc": pd.DataFrame({"fpr": [0.5]})}
    write_tables(tmp_path, tables)
    (tmp_path / "ordinary").touch()
    assert (tmp_path / "predictions.tsv").stat().st_mode & 0o777 == 0o600
    assert (tmp_path / "roc.tsv").stat().st_mode == (tmp_path / "ordinary").stat().st_mode


def test_a_users_table_beside_a_manifest_is_not_read(tmp_path):
    with update_directory(tmp_path / "diagnostics") as directory:
        write_tables(directory, {"importance": pd.DataFrame({"x": [1]})})
    (tmp_path / "diagnostics" / "mine.tsv").touch()
    assert list(read_tables(tmp_path / "diagnostics")) == ["importance"]
