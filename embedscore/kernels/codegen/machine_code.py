"""Machine code that needs nothing of Numba, from LLVM's form of a function and back to one."""

import re
from typing import Any

from embedscore.kernels.codegen import processor
from embedscore.kernels.codegen.llvm import binding

ENTRY = "kernel"
# Numba's runtime, which is called only to raise, or to free what was allocated.
_NEVER_CALLED = re.compile("NRT_|_?Py|numba_(gil_|unpickle|do_raise|runtime_build_excinfo)")
_IN_ANY_PROCESS = re.compile(r"llvm\.|sqrt$")


def object_file(assembly: str, entry: str) -> bytes | None:
    """None if the code needs something else, as it might under a later Numba."""
    llvm = binding()
    module = llvm.parse_assembly(assembly)
    module.get_function(entry).name = ENTRY
    functions, variables = (
        [each.name for each in part if each.is_declaration and not _IN_ANY_PROCESS.match(each.name)]
        for part in (module.functions, module.global_variables)
    )
    if not all(map(_NEVER_CALLED.match, functions + variables)):
        return None
    trap = "{ call void @llvm.trap() unreachable }"
    stand_ins = [f'target triple = "{module.triple}"', "declare void @llvm.trap()"]
    stand_ins += [f"define void @{name}() {trap}" for name in functions]
    stand_ins += [f"@{name} = global i64 0" for name in variables]
    module.link_in(llvm.parse_assembly("\n".join(stand_ins)))
    return bytes(_machine().emit_object(module))


def optimised(assembly: str) -> bytes:
    """An object file, from code whose loops are already unrolled and in vectors."""
    machine = _machine()
    return bytes(machine.emit_object(optimised_module(assembly, machine)))


def optimised_module(assembly: str, machine: Any) -> Any:
    llvm = binding()
    module = llvm.parse_assembly(assembly)
    module.triple = machine.triple
    module.data_layout = str(machine.target_data)
    module.verify()
    options = llvm.create_pipeline_tuning_options(speed_level=1)
    options.loop_unrolling = options.loop_vectorization = options.slp_vectorization = False
    passes = llvm.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    return module


def entry_of(code: bytes) -> int:
    """Load an object file for good, and give its function's address."""
    llvm = binding()
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    address = int(engine.get_function_address(ENTRY))
    engine.detach()
    return address


def platform() -> list[object]:
    """All that must be the same wherever the code is loaded."""
    return [binding().llvm_version_info, binding().get_process_triple(), *processor.described()]


def _machine() -> Any:
    target = binding().Target.from_triple(binding().get_process_triple())
    reloc = "static" if target.name.startswith("x86") else "default"
    return target.create_target_machine(*processor.described(), 3, reloc, "jitdefault", jit=True)
