"""Compile each Cython module once per instruction set; `boostcore.isa` picks one at import.

BOOSTCORE_BUILD_ISAS=avx2,baseline builds only those. BOOSTCORE_SANITIZE=1 builds with bounds
checks and the address and undefined-behaviour sanitisers, and BOOSTCORE_SANITIZE=threads with the
thread sanitiser. BOOSTCORE_WINDOWS_PYTHON=FOLDER builds, on any system, for the Windows Python in
that folder, which must have NumPy.
"""

import copy
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

SANITIZE = os.environ.get("BOOSTCORE_SANITIZE") == "1"
SANITIZE_THREADS = os.environ.get("BOOSTCORE_SANITIZE") == "threads"
BUILD_FOLDER = "build/sanitize" if SANITIZE else "build/threads" if SANITIZE_THREADS else "build"

WINDOWS_PYTHON = os.environ.get("BOOSTCORE_WINDOWS_PYTHON")
FOR_WINDOWS = sys.platform == "win32" or bool(WINDOWS_PYTHON)
FOR_MACOS = sys.platform == "darwin" and not FOR_WINDOWS

if FOR_WINDOWS:
    FOR_X86 = True
elif FOR_MACOS:
    # A universal Python would compile for both kinds of Mac, but Homebrew's libomp serves one.
    FOR_X86 = "x86_64" in os.environ.setdefault("ARCHFLAGS", f"-arch {platform.machine()}")
else:
    FOR_X86 = platform.machine().lower() in ("x86_64", "amd64")


def x86_flags(features: list[str]) -> list[str]:
    flags = []
    for feature in features:
        if FOR_MACOS:
            # This keeps the next flag from the Arm half of a universal build.
            flags.append("-Xarch_x86_64")
        flags.append(f"-m{feature}")
    return flags


# `_cpu.pyx` tests the processor for the same features.
AVX2 = ["avx2", "bmi", "bmi2", "popcnt"]
AVX512 = [*AVX2, "avx512f", "avx512bw", "avx512dq", "avx512vl"]
ISA_FLAGS = {"baseline": []}
if FOR_X86:
    ISA_FLAGS |= {"avx2": x86_flags(AVX2), "avx512": x86_flags(AVX512)}
ISAS = os.environ.get("BOOSTCORE_BUILD_ISAS", ",".join(ISA_FLAGS)).split(",")

# Contraction into FMA would make results depend on the instruction set. Doing without errno and
# traps changes no value, and lets loops that hold a division or a comparison vectorise.
FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
FLAGS += ["-fno-strict-aliasing"]
# Cython's own error handling sets off the first warning, and inlined vector arguments the second.
FLAGS += ["-Wno-maybe-uninitialized", "-Wno-psabi"]
# Clang does not know the first of those, and finds Cython's unused helpers.
FLAGS += ["-Wno-unknown-warning-option", "-Wno-unused-function"]

if FOR_WINDOWS:
    # Elsewhere Python's own flags include this. `_common/os_threads.h` tells how OpenMP is used.
    FLAGS += ["-fwrapv"]
    LINK_FLAGS = ["-shared", "-s"]
elif FOR_MACOS:
    # Apple's clang compiles OpenMP but has no runtime: CPPFLAGS and LDFLAGS say where libomp is.
    FLAGS += ["-Xpreprocessor", "-fopenmp"]
    LINK_FLAGS = ["-lomp"]
else:
    FLAGS += ["-fopenmp"]
    LINK_FLAGS = ["-fopenmp"]
if SANITIZE:
    SANITIZERS = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover"]
    FLAGS += ["-O1", "-g1", "-fno-wrapv", *SANITIZERS]
    LINK_FLAGS += SANITIZERS
if SANITIZE_THREADS:
    FLAGS += ["-O1", "-g1", "-fsanitize=thread"]
    LINK_FLAGS += ["-fsanitize=thread"]

if WINDOWS_PYTHON:
    NUMPY_HEADERS = f"{WINDOWS_PYTHON}/Lib/site-packages/numpy/_core/include"
else:
    NUMPY_HEADERS = np.get_include()

MACROS = [
    ("Py_LIMITED_API", "0x030B0000"),
    # Kernels are specialised by inlining them with constant arguments.
    ("CYTHON_INLINE", "inline __attribute__((always_inline))"),
]

# Modules are named from the top of the package, as in "_hist.histogram".
MODULES = {
    ".".join(path.with_suffix("").parts[1:]): path
    for path in sorted(Path("boostcore").rglob("*.pyx"))
}
HEADERS = [path.as_posix() for path in sorted(Path("boostcore").rglob("*.h"))]
UTILITIES = "_cyutility"
BUILT_ONCE = (UTILITIES, "_cpu")
C_FOLDER = f"{BUILD_FOLDER}/cython"


def translate() -> None:
    """Write the C file of each module that has changed."""
    cythonize(
        [Extension(f"boostcore.{module}", [str(path)]) for module, path in MODULES.items()]
        + [Extension(f"boostcore.{UTILITIES}", [])],
        build_dir=C_FOLDER,
        nthreads=os.cpu_count(),
        shared_utility_qualified_name=f"boostcore.{UTILITIES}",
        compiler_directives={
            "language_level": 3,
            "boundscheck": SANITIZE,
            "initializedcheck": SANITIZE,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
            "show_performance_hints": not SANITIZE,
        },
    )


def extension(package: str, module: str, isa: str) -> Extension:
    return Extension(
        f"{package}.{module}",
        [f"{C_FOLDER}/boostcore/{module.replace('.', '/')}.c"],
        include_dirs=["boostcore", NUMPY_HEADERS],
        depends=HEADERS,
        define_macros=MACROS,
        extra_compile_args=FLAGS + ISA_FLAGS[isa],
        extra_link_args=LINK_FLAGS,
        py_limited_api=True,
    )


def extensions() -> list[Extension]:
    return [extension("boostcore", module, "baseline") for module in BUILT_ONCE] + [
        extension(f"boostcore._builds.{isa}", module, isa)
        for module in MODULES
        if module not in BUILT_ONCE
        for isa in ISAS
    ]


class BuildEachIsa(build_ext):
    """Give each extension its own object folder, since several share one C file."""

    def run(self) -> None:
        # Only now, so that the metadata and the source distribution take no time.
        translate()
        super().run()

    def build_extension(self, ext: Extension) -> None:
        builder = copy.copy(self)
        builder.build_temp = os.path.join(self.build_temp, ext.name)
        build_ext.build_extension(builder, ext)

    def copy_extensions_to_source(self) -> None:
        if SANITIZE or SANITIZE_THREADS:
            raise SystemExit("Instrumented modules stay out of the source: use `make sanitize`.")
        for ext in self.extensions:
            Path(*ext.name.split(".")[:-1]).mkdir(parents=True, exist_ok=True)
        super().copy_extensions_to_source()


class BuildForWindows(BuildEachIsa):
    """Compile with the Clang of the `ziglang` package, which setuptools cannot drive on Windows.

    Microsoft's compiler lacks the vector types, and GCC for Windows misaligns them on the stack.
    """

    def get_ext_filename(self, fullname: str) -> str:
        return os.path.join(*fullname.split(".")) + ".pyd"

    def build_extensions(self) -> None:
        Path(self.build_temp).mkdir(parents=True, exist_ok=True)
        self.openmp_library = os.path.join(self.build_temp, "vcomp140.lib")
        exports = "boostcore/_common/vcomp140.def"
        zig("dlltool", "-m", "i386:x86-64", "-d", exports, "-l", self.openmp_library)
        super().build_extensions()

    def build_extension(self, ext: Extension) -> None:
        python = WINDOWS_PYTHON or sys.base_prefix
        # The linker leaves other files beside the module, which must stay out of the wheel.
        linked = Path(self.build_temp, self.get_ext_filename(ext.name))
        target = Path(self.get_ext_fullpath(ext.name))
        for path in linked, target:
            path.parent.mkdir(parents=True, exist_ok=True)
        zig(
            "cc",
            "--target=x86_64-windows-gnu",
            *(f"-I{folder}" for folder in [*ext.include_dirs, f"{python}/include"]),
            *(f"-D{name}={value}" for name, value in ext.define_macros),
            *ext.extra_compile_args,
            *ext.sources,
            *ext.extra_link_args,
            f"{python}/libs/python3.lib",
            self.openmp_library,
            f"-o{linked}",
        )
        shutil.copyfile(linked, target)


def zig(*arguments: str) -> None:
    subprocess.run([sys.executable, "-m", "ziglang", *arguments], check=True)


if __name__ == "__main__":
    setup(
        ext_modules=extensions(),
        cmdclass={"build_ext": BuildForWindows if FOR_WINDOWS else BuildEachIsa},
        options={
            "build": {"build_base": BUILD_FOLDER},
            "build_ext": {"parallel": os.cpu_count()},
            "bdist_wheel": {"py_limited_api": "cp311"},
        },
    )
