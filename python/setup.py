"""Puts the harrier program into the wheel. pyproject.toml has the rest.

scripts/release.sh gives a program in HARRIER_WHEEL_PROGRAM, and its platform tags in HARRIER_WHEEL_PLATFORM.
Otherwise Go builds one for this machine, from the checkout around this folder.
"""

import os
import shutil
import subprocess
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py
from setuptools.errors import ExecError

try:
    from setuptools.command.bdist_wheel import bdist_wheel
except ImportError:  # a system's own setuptools, without build isolation
    from wheel.bdist_wheel import bdist_wheel

CHECKOUT = Path(__file__).resolve().parent.parent


def build_with_go(program: Path) -> None:
    remedy = "or install the wheel of a release, which needs no Go"
    if not (CHECKOUT / "cmd" / "harrier").is_dir():
        raise ExecError(f"the harrier program's source is not in {CHECKOUT}; build in a whole checkout, {remedy}")
    if not shutil.which("go"):
        raise ExecError(f"Go builds the harrier program, and is not on PATH; install it (https://go.dev/dl), {remedy}")
    environment = {**os.environ, "CGO_ENABLED": "0", "GOOS": "", "GOARCH": "", "GOWORK": "off"}
    command = ["go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", str(program), "./cmd/harrier"]
    if subprocess.run(command, cwd=CHECKOUT, env=environment).returncode:
        raise ExecError(f"Go could not build the harrier program; mend what it says above, {remedy}")


class BuildWithProgram(build_py):
    def run(self) -> None:
        if self.editable_mode:  # like any checkout, it uses the program on PATH
            return
        package = Path(self.build_lib, "harrier").resolve()
        if package != CHECKOUT / "python" / "harrier":  # an earlier build may have modules that have since gone
            shutil.rmtree(package, ignore_errors=True)
        super().run()
        program = package / "bin" / "harrier"
        program.parent.mkdir(exist_ok=True)
        if given := os.environ.get("HARRIER_WHEEL_PROGRAM"):
            shutil.copyfile(given, program)
        else:
            build_with_go(program)
        program.chmod(0o755)


class PlatformWheel(bdist_wheel):
    def get_tag(self) -> tuple[str, str, str]:
        """The program ties the wheel to a system, but to no version of Python."""
        here = self.plat_name.replace("-", "_").replace(".", "_")
        return "py3", "none", os.environ.get("HARRIER_WHEEL_PLATFORM") or here


setup(cmdclass={"build_py": BuildWithProgram, "bdist_wheel": PlatformWheel})
