"""What can be shown of macOS on Linux: the kernels compile for it, and matches need no call that it lacks."""

import ctypes
import decimal
import math
import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.support.real_data import REPOSITORY

MACH_O_MAGIC = b"\xcf\xfa\xed\xfe"
# Zig brings its own C++ library, and so allows what a Mac's lacks. This turns the library's checks back on.
AS_ON_A_MAC = """#undef _LIBCPP_HAS_VENDOR_AVAILABILITY_ANNOTATIONS
#define _LIBCPP_HAS_VENDOR_AVAILABILITY_ANNOTATIONS 1
"""
MATCH_TESTS = [
    "tests/operations/test_equals_brute_force.py",
    "tests/operations/test_hard_cases.py",
    "tests/runners/embedded/test_embedded.py",
]


@pytest.fixture
def compiler(request, tmp_path):
    """A script that compiles for macOS 13.3, with no optimisation, whatever its arguments say.

    It links nothing, since Zig would first build its C++ library.
    """
    zig = Path(pytest.importorskip("ziglang").__file__).with_name("zig")
    (header := tmp_path / "mac.h").write_text(AS_ON_A_MAC)
    command = shlex.join([str(zig), "c++", "-target", f"{request.param}-macos.13.3", "-include", str(header)])
    (script := tmp_path / "c++").write_text(
        f'#!/bin/sh\ncase " $* " in *" -c "*) exec {command} "$@" -O0 -fno-sanitize=all; esac\n'
    )
    script.chmod(0o755)
    return script


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["aarch64", "x86_64"], indirect=True)
def test_the_kernels_compile(compiler, tmp_path):
    variables = dict.fromkeys(("CC", "CXX"), str(compiler))
    folders = ["--build-temp", tmp_path / "objects", "--build-lib", tmp_path / "lib"]
    command = [sys.executable, "setup.py", "--quiet", "build_ext", *folders]
    subprocess.run(command, cwd=REPOSITORY, env=os.environ | variables, check=True)
    kernels = [
        path
        for name in ("skyjoin", "tiler", "joiner", "dedup")
        for path in (REPOSITORY / name).rglob("*.pyx")
    ]
    assert [path.read_bytes()[:4] for path in tmp_path.rglob("*.o")] == [MACH_O_MAGIC] * len(kernels)


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["aarch64"], indirect=True)
def test_that_compiler_refuses_what_macos_lacks(compiler, tmp_path):
    source = tmp_path / "lacking.cpp"
    source.write_text(
        "#include <charconv>\nvoid read(char *at, double &x) { std::from_chars(at, at + 1, x); }"
    )
    done = subprocess.run(
        [compiler, "-std=c++17", "-c", source], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode and "from_chars" in done.stderr


def hard_numbers():
    """Midpoints of neighbouring doubles, which round to even, and numbers that differ from them far down."""
    rng = np.random.default_rng(3)
    doubles = rng.integers(1, 0x7FE0 << 48, 1500).view(np.float64).tolist()
    with decimal.localcontext(prec=2000):
        for low in [*doubles, 0.0, 5e-324, 2.225073858507201e-308, 2.0**53]:
            middle = (decimal.Decimal(low) + decimal.Decimal(math.nextafter(low, math.inf))) / 2
            yield from (
                repr(low),
                f"{middle:e}",
                f"{middle:f}",
                str(middle.next_plus()),
                str(middle.next_minus()),
            )
    yield from ("1.7976931348623158e308", "1.7976931348623159e308", "1e-400", "0e999999999999999999999")
    yield from (
        "1e99999999999999999999999",
        "1.E+5",
        ".5e-0",
        f"0.{'0' * 5000}1e5001",
        f"1{'0' * 5000}e-5000",
    )


def test_its_parser_reads_numbers_as_float_does(tmp_path):
    (source := tmp_path / "parser.cpp").write_text(
        '#include "skyjoin/io/text/decimals.h"\n'
        'extern "C" long parse(const uint8_t *text, long size, double *value) {\n'
        "    const uint8_t *end = read_with_strtod(text, text + size, value);\n"
        "    return end ? end - text : -1;\n}\n"
    )
    subprocess.run(
        ["c++", "-shared", "-fPIC", "-I", REPOSITORY, source, "-o", tmp_path / "parser.so"], check=True
    )
    parse, value = ctypes.CDLL(tmp_path / "parser.so").parse, ctypes.c_double()
    for text in hard_numbers():
        expected = float(text)
        is_out_of_range = math.isinf(expected) or (expected == 0 and text.partition("e")[0].strip("0.") != "")
        # What follows the range, or a number within it, is not read.
        for rest, size in (("7", len(text)), ("e+,", len(text) + 3)):
            read = parse((text + rest).encode(), ctypes.c_long(size), ctypes.byref(value))
            assert read == -1 if is_out_of_range else (read, value.value) == (len(text), expected), text


@pytest.mark.slow
def test_matches_need_no_call_that_only_linux_has():
    hiding = str(REPOSITORY / "tests/support/without_linux")
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, [hiding, os.getenv("PYTHONPATH")]))}
    probe = "import os; assert not hasattr(os, 'sched_getaffinity') and not os.path.exists('/proc/self')"
    subprocess.run([sys.executable, "-c", probe], env=variables, check=True)
    command = [sys.executable, "-m", "pytest", "-q", "-x", "-m", "not slow", *MATCH_TESTS]
    subprocess.run(command, cwd=REPOSITORY, env=variables, check=True)
