from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    """Data sets that may not be redistributed, kept beside the checkout."""
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the data sets in ../shared/data, which are not part of the repository")
    return SHARED_DATA
