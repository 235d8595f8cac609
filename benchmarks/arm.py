"""Counts the cycles of the kernel's inner loops on ARM's cores, by llvm-mca's model of each.

It runs on any machine, and needs llvm-mca 19 or later. A model of a core has no cache misses.
"""

import argparse
import json
import re
import subprocess

from embedscore.kernels.codegen import machine_code
from embedscore.kernels.codegen.llvm import binding
from embedscore.kernels.encoder.layout import Group
from embedscore.kernels.encoder.stage_writer import write_stages
from embedscore.kernels.encoder.stages import Addition, Shape
from embedscore.kernels.encoder.targets.arm import ArmDot, ArmMatrix
from embedscore.kernels.encoder.targets.base import Target

TRIPLE = "aarch64-linux-gnu"
WIDTH = 768
CASES = [("neoverse-n1", ArmDot()), ("neoverse-v1", ArmDot()), ("neoverse-v1", ArmMatrix())]
# How many multiplications each instruction does.
PRODUCTS = {"sdot": 16, "smmla": 32, "smlal": 4, "fmla": 4}
# No loop in int16 or in fp32 can be faster than its multiplications alone.
AT_BEST = ["smlal v{}.4s, v30.4h, v31.4h", "fmla v{}.4s, v30.4s, v31.4s"]


def inner_loop(core: str, target: Target) -> list[str]:
    addition = Addition(Group(WIDTH, 8, WIDTH), groups=1, follows_expansion=False)
    code = write_stages("kernel", Shape(WIDTH, 8, (addition,)), target)
    machine = binding().Target.from_triple(TRIPLE).create_target_machine(core, opt=3)
    assembly = machine.emit_assembly(machine_code.optimised_module(code, machine))
    blocks = (re.findall(r"^\t([a-z].*)", each, re.M) for each in re.split(r"\n\.LBB", assembly))
    return max(blocks, key=multiplications)


def multiplications(instructions: list[str]) -> int:
    return sum(PRODUCTS.get(each.split()[0], 0) for each in instructions)


def cycles(program: str, core: str, instructions: list[str]) -> float:
    command = [program, f"-mtriple={TRIPLE}", f"-mcpu={core}", "-json"]
    found = subprocess.check_output(command, input="\n".join(instructions), text=True)
    summary = json.loads(found)["CodeRegions"][0]["SummaryView"]
    return summary["TotalCycles"] / summary["Iterations"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mca", default="llvm-mca", help="the program")
    program = parser.parse_args().mca
    binding().initialize_all_targets()
    binding().initialize_all_asmprinters()
    print("| Core | Instructions | Busy | Products a cycle | int16 at best | fp32 at best |")
    for core, target in CASES:
        loop = inner_loop(core, target)
        dots = [each for each in loop if each.split()[0] in PRODUCTS]
        others = (list(map(each.format, range(24))) for each in AT_BEST)
        own, peak, *bounds = (
            multiplications(each) / cycles(program, core, each) for each in (loop, dots, *others)
        )
        rates = " | ".join(f"{each:.0f}" for each in (own, *bounds))
        print(f"| {core} | {target.title} | {own / peak:.0%} | {rates} |")


if __name__ == "__main__":
    main()
