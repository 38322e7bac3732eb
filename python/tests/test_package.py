"""Tests the installed wheel. Each case runs in a process of its own, since activating changes the environment."""

import sys

import pytest

pytest_plugins = ["pytester"]

DEVICES = """
import subprocess

def devices():
    summary = subprocess.run(["vulkaninfo", "--summary"], capture_output=True, text=True).stdout
    return [line.split("= ")[1].split()[0] for line in summary.splitlines() if "deviceName" in line]
"""

# `tachylite demo` has no fault, so this stands in for the driver. scripts/try-install has a shader with a real one.
REPORT = """
import os

def report():
    with open(os.environ["TACHYLITE_CHECK_LOG"], "a") as log:
        log.write("tachylite: race on workgroup memory\\n")
"""


def test_activate_leaves_only_this_driver(pytester, monkeypatch):
    monkeypatch.setenv("VK_DRIVER_FILES", "absent.json")
    script = DEVICES + "import tachylite\nprint(devices())\ntachylite.activate()\nprint(devices())"
    assert pytester.run(sys.executable, "-c", script).outlines == ["[]", "['Tachylite']"]


def test_a_bad_setting_is_named(pytester, monkeypatch):
    monkeypatch.setenv("TACHYLITE_THREADS", "many")
    result = pytester.run(sys.executable, "-c", "import tachylite; tachylite.activate()")
    result.stderr.fnmatch_lines(["RuntimeError: *TACHYLITE_THREADS*"])
    assert pytester.runpytest_subprocess("--tachylite").ret == pytest.ExitCode.USAGE_ERROR


def test_the_option_takes_effect_before_conftest_and_only_when_given(pytester, monkeypatch):
    monkeypatch.setenv("VK_DRIVER_FILES", "absent.json")
    pytester.makeconftest(DEVICES + "FOUND = devices()")
    pytester.makepyfile("import conftest\ndef test_it(): assert conftest.FOUND == ['Tachylite']")
    pytester.runpytest_subprocess("--tachylite").assert_outcomes(passed=1)
    pytester.runpytest_subprocess().assert_outcomes(failed=1)


@pytest.mark.parametrize(("option", "setting"), [("--tachylite-check", "0"), ("--tachylite", "1")])
def test_a_report_fails_only_the_test_that_caused_it(pytester, monkeypatch, option, setting):
    monkeypatch.setenv("TACHYLITE_CHECK", setting)
    pytester.makepyfile(REPORT + "def test_before(): pass\ndef test_faulty(): report()\ndef test_after(): pass")
    result = pytester.runpytest_subprocess(option)
    result.assert_outcomes(passed=2, failed=1)
    result.stdout.fnmatch_lines(["tachylite: race on workgroup memory", "FAILED *::test_faulty*"])


def test_a_report_during_collection_is_an_error(pytester):
    pytester.makepyfile(REPORT + "report()\ndef test_it(): pass")
    pytester.runpytest_subprocess("--tachylite-check").assert_outcomes(errors=1)
