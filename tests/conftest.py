import os
import re
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=40,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The folder of public and path-traced test data."""
    if not os.environ.get("RTILAB_DATA"):
        pytest.skip("RTILAB_DATA does not name the folder of outside test data")
    return Path(os.environ["RTILAB_DATA"]).resolve()


@pytest.fixture(scope="session")
def chromium():
    return shutil.which("chromium") or pytest.skip("chromium is not on the PATH")


@pytest.fixture
def cli(capsys):
    """Run the command line in this process: (status, standard output, standard error)."""
    from rtilab.cli.app import run

    def call(*arguments):
        status = run([str(argument) for argument in arguments])
        printed, errors = capsys.readouterr()
        # Which test first needs a kernel is chance.
        return status, printed, re.sub(r"(?m)^Compiling for this machine.*\n", "", errors)

    return call


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("RTILAB_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"skipped while RTILAB_NO_SKIPS is set: {report.longrepr}"
    return report


@pytest.fixture(scope="module")
def browser(chromium):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        arguments = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
        yield playwright.chromium.launch(executable_path=chromium, args=arguments)
