"""Fixtures import what they need when they run, so that the loss tests work without any video library."""

import json
import os
from tempfile import TemporaryDirectory

import pytest
from hypothesis import settings
from support.servers import WRITE_TOKEN, FileServer, Hub

# Set before any library reads them. Tests run side by side, and none may reach a real server.
os.environ.setdefault("ACAN_TESTS_OUTER_ENVIRONMENT", json.dumps(dict(os.environ)))
HUB, HOME = Hub(), TemporaryDirectory()
os.environ |= {
    "OMP_NUM_THREADS": "1",
    "ACCELERATE_USE_CPU": "false" if os.environ.get("ACAN_TEST_GPU") else "true",
    "ACAN_MIRROR": f"{HUB.url}/nothing",
    "HF_ENDPOINT": HUB.url,
    "HF_HOME": HOME.name,
    "HF_TOKEN": WRITE_TOKEN,
    "HF_HUB_DISABLE_XET": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
}

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    """The slowest files go first, so that no core is left with one of them at the end."""
    slowest = (
        "pretrained",
        "benchmark_scripts",
        "benchmarks",
        "users_files",
        "resume",
        "adaptation",
        "processes",
        "export",
        "contract",
    )
    items.sort(key=lambda item: item.nodeid.partition(".py")[0].rpartition("test_")[2] not in slowest)


@pytest.fixture
def hub():
    return HUB


@pytest.fixture
def real_hub_environment():
    """For the one test that downloads published weights, in a process of its own."""
    return json.loads(os.environ["ACAN_TESTS_OUTER_ENVIRONMENT"])


@pytest.fixture
def mirror(monkeypatch):
    """A file server that stands in for every pinned address."""
    with FileServer() as server:
        monkeypatch.setenv("ACAN_MIRROR", server.url)
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def toy_videos(tmp_path_factory):
    """Rendered MP4 files as <domain>/<split>/<class>/<video>: day and night, 4 classes, 16 + 8 clips a domain."""
    from acan_data.sources.synthetic import synthetic_collection

    folder = tmp_path_factory.mktemp("videos")
    synthetic_collection(folder, train_clips=4, test_clips=2)
    return folder


@pytest.fixture(scope="session")
def toy_data(toy_videos, tmp_path_factory):
    from support.commands import acan

    data = tmp_path_factory.mktemp("toy") / "data"
    acan("build", "custom", toy_videos, "--out", data)
    return data


@pytest.fixture(scope="session")
def toy_run(toy_data, tmp_path_factory):
    from support.commands import train

    return train(toy_data, tmp_path_factory.mktemp("toy") / "run", "--max-steps", 100)
