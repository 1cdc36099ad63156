import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    if not (folder := os.environ.get("VISQ_TEST_DATA")):
        pytest.skip("VISQ_TEST_DATA is not set")
    return Path(folder).absolute()
