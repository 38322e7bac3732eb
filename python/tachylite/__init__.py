"""Tachylite, a Vulkan driver that runs on the CPU. This package holds the driver and the `tachylite` command."""

import os
import subprocess
from importlib import metadata
from pathlib import Path

__all__ = ["activate", "command"]


def command() -> Path:
    """The `tachylite` command that was installed with this package, whether or not it is on the PATH."""
    for file in metadata.files("tachylite") or ():
        if file.name in ("tachylite", "tachylite.exe"):
            return Path(str(file.locate())).resolve()
    raise RuntimeError("the tachylite package has lost its command; install it again")


def activate(*, check: bool = False) -> None:
    """Makes Tachylite the only Vulkan driver of this process and of those that it starts.

    Call it before anything creates a Vulkan instance. With `check`, the driver reports what shaders do wrong.

    Raises RuntimeError if a `TACHYLITE_*` variable is bad, or the Vulkan loader would not use the driver.
    """
    result = subprocess.run([command(), "env", "--plain"], capture_output=True, encoding="utf-8", check=False)
    if result.returncode != 0:
        raise RuntimeError(result.stderr.strip())
    for line in filter(None, result.stdout.split("\n")):
        name, _, value = line.partition("=")
        os.environ[name] = value
    if check:
        os.environ["TACHYLITE_CHECK"] = "1"
