"""This computer, and the older CPUs whose code it can run."""

import platform

import llvmlite.binding as llvm

from tractable.native.machine import Machine, host

MACHINES = {"host": host()}
if platform.machine() in ("x86_64", "AMD64"):
    MACHINES["sse2"] = Machine("x86-64")
    if all(llvm.get_host_cpu_features().get(name) for name in ("avx2", "fma", "bmi2")):
        MACHINES["avx2"] = Machine("x86-64-v3")
