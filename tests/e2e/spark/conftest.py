import pytest
from played_spark import PlayedSpark


@pytest.fixture
def played(project, tmp_path):
    return PlayedSpark(project, tmp_path / "spark")
