"""Builds the kernels. Everything else about the package is in setup.cfg."""

import multiprocessing
import os
import shutil
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

PACKAGES = ("skyjoin", "tiler", "joiner", "dedup")
# Fusing a product into a sum would give other last digits on ARM than on x86-64.
FLAGS = ["-std=c++17", "-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math", "-w"]
DIRECTIVES = {"boundscheck": False, "wraparound": False, "cdivision": True, "auto_pickle": False}
if sys.platform == "darwin":
    # Python's own flags ask for an older macOS, whose C++ library cannot print a double with to_chars.
    FLAGS.append("-mmacosx-version-min=13.3")


class BuildKernels(build_ext):
    def build_extensions(self) -> None:
        if not shutil.which(compiler := self.compiler.compiler_cxx[0]):
            sys.exit(
                f"skyjoin needs a C++ compiler, and there is no {compiler!r}. Name one in CXX, or install "
                "GCC 11 or later: `apt install g++ python3-dev`, or `dnf install gcc-c++ python3.11-devel`. "
                "On macOS, run `xcode-select --install`."
            )
        super().build_extensions()


def kernel(source: Path) -> Extension:
    """With Python's stable ABI, so that one wheel serves every version from 3.11."""
    return Extension(
        ".".join(source.with_suffix("").parts),
        [str(source)],
        language="c++",
        include_dirs=["."],
        define_macros=[("Py_LIMITED_API", "0x030B0000")],
        py_limited_api=True,
        extra_compile_args=FLAGS,
    )


kernels = [kernel(source) for package in PACKAGES for source in sorted(Path(package).rglob("*.pyx"))]
# Processes that are not forked would each run this script again.
processes = os.cpu_count() if multiprocessing.get_start_method() == "fork" else 0
setup(
    ext_modules=cythonize(
        kernels,
        nthreads=processes,
        build_dir="build",
        cache=os.getenv("CYTHON_CACHE_DIR"),
        compiler_directives=DIRECTIVES,
        quiet=True,
    ),
    cmdclass={"build_ext": BuildKernels},
    options={"bdist_wheel": {"py_limited_api": "cp311"}, "build_ext": {"parallel": os.cpu_count()}},
)
