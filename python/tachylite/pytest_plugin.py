"""Adds `--tachylite` and `--tachylite-check` to pytest."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Generator
from pathlib import Path

import pytest

from . import activate


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("tachylite")
    group.addoption("--tachylite", action="store_true", help="make Tachylite the only Vulkan driver")
    group.addoption("--tachylite-check", action="store_true", help="the same, and fail tests whose shaders have faults")


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """This hook runs before any conftest.py, which may create a Vulkan instance as it is imported."""
    options = early_config.known_args_namespace
    if not (options.tachylite or options.tachylite_check):
        return
    try:
        activate(check=options.tachylite_check)
    except RuntimeError as error:
        raise pytest.UsageError(error) from error
    if os.environ.get("TACHYLITE_CHECK") == "1":
        folder = tempfile.TemporaryDirectory(prefix="tachylite-")
        early_config.add_cleanup(folder.cleanup)
        early_config.pluginmanager.register(CheckLog(Path(folder.name, "reports.txt")))


class CheckLog:
    """The file to which the driver appends its reports. Each fails the step of the test during which it came."""

    def __init__(self, path: Path) -> None:
        path.touch()
        os.environ["TACHYLITE_CHECK_LOG"] = str(path)
        self.path = path
        self.taken = 0

    def take(self) -> str:
        reports = self.path.read_bytes()[self.taken :]
        self.taken += len(reports)
        return reports.decode()

    def blame(self, report: pytest.TestReport | pytest.CollectReport) -> None:
        if not (text := self.take()):
            return
        if report.failed:
            report.sections.append(("Tachylite's reports", text))
        else:
            report.outcome, report.longrepr = "failed", text

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        self.blame(report)
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        self.blame(report)
        return report
