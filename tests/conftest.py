import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public recordings."""
    folder = os.environ.get("HIDDEN_TELEGRAPH_DATA")
    if not folder:
        pytest.skip("HIDDEN_TELEGRAPH_DATA does not name the folder of public recordings")
    return Path(folder)
