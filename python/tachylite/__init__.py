"""Tachylite, a Vulkan driver that runs on the CPU. This package holds the driver and the `tachylite` command."""

import contextlib
import os
import subprocess
import warnings
from importlib import import_module, metadata, util
from pathlib import Path

__all__ = ["activate", "command"]


def command() -> Path:
    """The `tachylite` command that was installed with this package, whether or not it is on the PATH."""
    for file in metadata.files("tachylite") or ():
        if file.name in ("tachylite", "tachylite.exe"):
            return Path(str(file.locate())).resolve()
    raise RuntimeError("the tachylite package has lost its command; install it again")


def activate(*, check: bool = False, configure_wgpu: bool = True) -> None:
    """Makes Tachylite the only Vulkan driver of this process and of those that it starts.

    Call it before anything creates a Vulkan instance. With `check`, the driver reports what shaders do wrong.

    If wgpu is installed, `configure_wgpu` creates its instance so that it accepts a driver that is not certified. Turn
    that off if you call wgpu's `set_instance_extras` yourself, and add "WithEnv" to your flags.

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
    if configure_wgpu and util.find_spec("wgpu"):
        _make_wgpu_read_its_variables()


def _make_wgpu_read_its_variables() -> None:
    """The command has set wgpu's opt-in, which its Python package ignores unless it is asked."""
    try:
        # The error says that the instance exists, as it does after an earlier call.
        with contextlib.suppress(RuntimeError):
            import_module("wgpu.backends.wgpu_native.extras").set_instance_extras(flags=["Default", "WithEnv"])
    except (AttributeError, ImportError, KeyError):
        warnings.warn("this wgpu is too old to accept Tachylite; set TACHYLITE_CONFORMANCE_VERSION=1.3.0.0", stacklevel=3)
