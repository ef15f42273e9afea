import os
import warnings

import pytest

from lucilite import DeviceError, DeviceWarning
from lucilite.kernels.gpu.device import open_device


@pytest.fixture(scope="session")
def device():
    try:
        with warnings.catch_warnings(action="ignore", category=DeviceWarning):
            return open_device()
    except DeviceError as error:
        if os.environ.get("LUCILITE_REQUIRE_GPU") == "1":
            raise
        pytest.skip(str(error))
