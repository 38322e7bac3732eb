#!/usr/bin/env python3
"""Times Godot, pygfx and glmark2 on Vulkan drivers, which take turns, and prints a table.

It needs an X display, vulkaninfo, and the programs that you ask for. Each run is a fresh process with no shader cache.
A scene prints `FRAMES` and its frame times as JSON, and saves its last picture, which must agree between the drivers.
"""
import argparse
import json
import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
# Godot keeps a few frames in flight, and compiles some pipelines only after its first.
WARM_UP_FRAMES = 6
# The greatest mean difference between two drivers' pictures, in 255ths.
TOLERANCE = 2.0
GLMARK2_SCENES = ["build", "texture", "shading", "bump", "effect2d", "desktop", "jellyfish", "shadow", "refract", "terrain"]

Figures = dict[str, float]


@dataclass
class Driver:
    manifest: Path

    def run(self, command: list[str], folder: Path, **variables: str) -> str:
        """Runs a program on this driver alone, with `folder` for its caches, and gives what it printed."""
        private = {name: str(folder) for name in ("XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME")}
        # wgpu hides a driver that reports no conformance version.
        own = {"VK_DRIVER_FILES": str(self.manifest), "TACHYLITE_CONFORMANCE_VERSION": "1.3.0.0"}
        result = subprocess.run(command, env=os.environ | private | own | variables, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            sys.exit(f"{shlex.join(command)} failed on {self.manifest}:\n{result.stdout}{result.stderr}")
        return result.stdout

    def device(self, folder: Path) -> str:
        names: list[str] = re.findall(r"deviceName\s*= (.*)", self.run(["vulkaninfo", "--summary"], folder))
        return names[0]


def scene(name: str, command: list[str], driver: Driver, folder: Path, pictures: dict[str, bytes]) -> Figures:
    """Runs a scene of this folder. `pictures` has the first that each scene drew."""
    saved = folder / "picture"
    report = json.loads(driver.run([*command, str(saved)], folder, WGPU_BACKEND_TYPE="Vulkan").split("FRAMES", 1)[1].splitlines()[0])
    if report["device"] != driver.device(folder):
        sys.exit(f"{name} ran on {report['device']}, not on {driver.manifest}")
    picture = saved.read_bytes()
    difference = statistics.fmean(abs(a - b) for a, b in zip(picture, pictures.setdefault(name, picture), strict=True))
    if difference > TOLERANCE or len(set(picture)) < 100:
        sys.exit(f"{name} drew a blank or different picture on {driver.manifest}: its mean difference is {difference:.1f}")
    frames = report["milliseconds"]
    return {f"{name}, a frame": statistics.fmean(frames[WARM_UP_FRAMES:]), f"{name}, the first frames": sum(frames[:WARM_UP_FRAMES])}


def glmark2(driver: Driver, folder: Path) -> Figures:
    command = ["glmark2", "--off-screen", "--frame-end=finish", "--size=1280x720"]
    command += [f"--benchmark={name}:duration=1" for name in GLMARK2_SCENES]
    zink = {"LIBGL_ALWAYS_SOFTWARE": "1", "GALLIUM_DRIVER": "zink", "MESA_LOADER_DRIVER_OVERRIDE": "zink"}
    output = driver.run(command, folder, **zink)
    frames = [float(time) for time in re.findall(r"FrameTime: ([\d.]+)", output)]
    if driver.device(folder) not in output or len(frames) != len(GLMARK2_SCENES):
        sys.exit(f"glmark2 did not run every scene through Zink on {driver.manifest}:\n{output}")
    return {"glmark2 on Zink, a frame": statistics.geometric_mean(frames)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifests", nargs="+", type=Path, help="ICD manifests; the first is compared with the best other")
    parser.add_argument("--only", nargs="+", choices=["godot", "pygfx", "glmark2"], default=["godot", "pygfx", "glmark2"])
    parser.add_argument("--rounds", type=int, default=3, help="each figure is the median of this many runs")
    parser.add_argument("--godot", default="godot", help="the command that starts Godot 4")
    parser.add_argument("--python", default=sys.executable, help="a Python that has pygfx")
    options = parser.parse_args()
    drivers = [Driver(manifest.resolve()) for manifest in options.manifests]

    times: dict[str, list[list[float]]] = defaultdict(lambda: [[] for _ in drivers])
    pictures: dict[str, bytes] = {}
    for program in options.only * options.rounds:
        for number, driver in enumerate(drivers):
            with tempfile.TemporaryDirectory() as name:
                folder = Path(name)
                if program == "godot":
                    # Godot writes into a project's folder.
                    project = shutil.copytree(HERE / "godot", folder / "project")
                    flags = ["--path", str(project), "--script", "colonnade.gd", "--audio-driver", "Dummy", "--"]
                    figures = scene("Godot", [*shlex.split(options.godot), *flags], driver, folder, pictures)
                elif program == "pygfx":
                    figures = scene("pygfx", [options.python, str(HERE / "pygfx_gallery.py")], driver, folder, pictures)
                else:
                    figures = glmark2(driver, folder)
            for figure, milliseconds in figures.items():
                times[figure][number].append(milliseconds)

    print("| Milliseconds |", *(f"{driver.manifest.stem} |" for driver in drivers), "Ratio |")
    print("|---|" + "---:|" * (len(drivers) + 1))
    for figure, runs in times.items():
        own, *peers = map(statistics.median, runs)
        print(f"| {figure} |", *(f"{time:,.1f} |" for time in [own, *peers]), f"{min(peers, default=own) / own:.1f} |")


main()
