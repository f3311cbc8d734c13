"""The only user of llvmlite: from the text of a function to machine code in memory."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import llvmlite.binding as llvm

from tractable import runtime
from tractable.native.ir import Code, Routine

_lock = runtime.lock()


class Executable:
    """The addresses of a module's functions, whose code lives as long as this does."""

    def __init__(
        self, text: str, names: Sequence[str], target: llvm.TargetMachine, callees: Sequence[Executable]
    ) -> None:
        self._callees = callees
        # The global context never frees a constant. This one goes at once, before any finaliser can race it.
        with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
            module.verify()  # this raises, whereas the compiler's own check would end the process
            self._engine = llvm.create_mcjit_compiler(module, target)
            self._engine.finalize_object()
            self.addresses: dict[str, int] = {name: self._engine.get_function_address(name) for name in names}
            self._engine.remove_module(module)


class Machine:
    """A kind of CPU, and the shared routines that have been compiled for it."""

    def __init__(self, cpu: str, features: str = "") -> None:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        self.cpu, self.features = cpu, features
        self._routines: dict[Routine, Executable] = {}

    def compile(self, code: Code) -> Executable:
        """In a thread, so that Ctrl-C neither waits for LLVM nor lands inside llvmlite."""
        return runtime.in_background(lambda: self._compile(code))

    def _compile(self, code: Code) -> Executable:
        with _lock:
            missing = routines_of(code, set(self._routines))
            if missing:  # together, since each module has a fixed cost
                self._routines |= dict.fromkeys(missing, self._load(list(missing.values()), optimised=True))
            parts = [self._load(code.parts, optimised=True)] if code.parts else []
            return self._load([code], optimised=False, callees=parts)

    def _load(
        self, functions: Sequence[Code], optimised: bool, callees: Sequence[Executable] = ()
    ) -> Executable:
        """Optimising takes four times as long."""
        text = module_text(functions)
        callees = [*{*self._routines.values(), *callees}]  # its code may outlive this machine
        for callee in callees:
            for name, address in callee.addresses.items():
                text = text.replace(f"@{name}(", f"inttoptr (i64 {address} to ptr)(")
        target = llvm.Target.from_triple(llvm.get_process_triple())
        options = target.create_target_machine(self.cpu, self.features, int(optimised), jit=True)
        return Executable(text, [code.name for code in functions], options, callees)


def routines_of(code: Code, known: set[Routine]) -> dict[Routine, Code]:
    """Those that it calls, directly or not, but for the known ones."""
    found: dict[Routine, Code] = {}
    pending = [routine for caller in (code, *code.parts) for routine in caller.routines]
    while pending:
        if (routine := pending.pop()) not in found and routine not in known:
            found[routine] = routine.code()
            pending += found[routine].routines
    return found


def module_text(functions: Sequence[Code]) -> str:
    declarations = sorted({line for code in functions for line in code.declarations})
    return "\n".join([*declarations, *(code.text for code in functions)])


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
