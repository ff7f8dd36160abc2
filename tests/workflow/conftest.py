import shutil

import pytest
from studies import Project


@pytest.fixture(scope="session")
def _finished(tmp_path_factory):
    project = Project.create_binary(tmp_path_factory.mktemp("finished") / "my study")
    project.run()
    saved = shutil.copytree(project.path, project.path.with_name("saved"))
    return project, saved


@pytest.fixture
def finished(_finished):
    """A study that has run to its end. A test may change it: the next one gets it as it was."""
    project, saved = _finished
    shutil.rmtree(project.path)
    shutil.copytree(saved, project.path)
    return project
