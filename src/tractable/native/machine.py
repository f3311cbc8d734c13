"""The only user of llvmlite: from the text of a function to machine code in memory."""

from __future__ import annotations

import functools

import llvmlite.binding as llvm

from tractable import runtime
from tractable.native.ir import Code, Routine

_lock = runtime.lock()


class Executable:
    """Its code lives as long as it does."""

    def __init__(self, text: str, target: llvm.TargetMachine) -> None:
        context = llvm.create_context()  # the global one never frees a constant
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(text, context), target)
        self._engine.finalize_object()
        self._context = context
        self.address: int = self._engine.get_function_address("run")

    def __del__(self) -> None:
        if hasattr(self, "_engine"):
            self._engine.close()  # before the context that holds its module


class Machine:
    """A kind of CPU, and the shared routines that have been compiled for it."""

    def __init__(self, cpu: str, features: str = "") -> None:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        self.cpu, self.features = cpu, features
        self._routines: dict[Routine, Executable] = {}

    def compile(self, code: Code, optimised: bool) -> Executable:
        """No pass is run on the text. `optimised` code takes twice as long to make, for a better use of registers."""
        with _lock:
            target = llvm.Target.from_triple(llvm.get_process_triple())
            options = target.create_target_machine(self.cpu, self.features, opt=int(optimised), jit=True)
            return Executable(code.text, options)

    def address_of(self, routine: Routine) -> int:
        with _lock:
            if routine not in self._routines:
                self._routines[routine] = self.compile(routine.code(self), optimised=True)
            return self._routines[routine].address


@functools.cache
def host() -> Machine | None:
    """This computer; None if its system forbids executable memory."""
    try:
        llvm.check_jit_execution()
    except OSError:
        return None
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list them on every system, and then goes by the CPU's name
        features = ""
    return Machine(llvm.get_host_cpu_name(), features)
