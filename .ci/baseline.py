"""Fails if a library needs more than baseline x86-64 outside the functions chosen at run time.

python .ci/baseline.py LIBRARY

The assembler is the judge: told to accept only the baseline, it names what it will not take.
"""

import re
import subprocess
import sys
from collections import defaultdict

# Functions that are called only after the processor has been asked what it can do.
DISPATCHED = re.compile(
    r"""fearless_simd::.*[aA]vx
    | rustfft::(avx|sse)::
    | matrixmultiply::.*(avx|fma)
    | crc32fast::specialized::
    | memchr::.*avx2
    | compiler_builtins::.*fma_with_fma
    | core::core_arch::x86::(avx|fma|sse3|xsave)""",
    re.VERBOSE,
)
# An old processor runs these as `bsf` and as no operation.
HARMLESS = "tzcnt", "endbr64"


def functions_by_instruction(library):
    command = ["objdump", "--disassemble", "--demangle", "--no-show-raw-insn", library]
    found, function = defaultdict(set), None
    for line in subprocess.check_output(command, text=True).splitlines():
        if label := re.fullmatch(r"[0-9a-f]+ <(.*)>:", line):
            function = label[1]
        elif code := re.match(r" +[0-9a-f]+:\t(?:data16 |rex\.W |cs )*([^#<]+)", line):
            # Padding prefixes, addresses and constants do not change an instruction's set.
            found[re.sub(r"0x[0-9a-f]+|\b[0-9a-f]{4,} $", "1", code[1]).strip()].add(function)
    return found


def beyond_baseline(instructions):
    command = ["as", "--64", "-march=generic64+nop", "-o", "/dev/null"]
    source = "\n".join(instructions) + "\n"
    errors = subprocess.run(command, input=source, capture_output=True, text=True).stderr
    refused = (instructions[int(line) - 1] for line in re.findall(r":(\d+): Error:", errors))
    return [instruction for instruction in refused if not instruction.startswith(HARMLESS)]


def main(library):
    functions = functions_by_instruction(library)
    examples = {f: used for used in beyond_baseline(list(functions)) for f in functions[used]}
    if not any("fearless_simd" in function for function in examples):
        sys.exit("found no vector kernel: the library is stripped, or this check is broken")
    if strays := [f"{f}: {used}" for f, used in examples.items() if not DISPATCHED.search(f)]:
        sys.exit("\n".join(["beyond baseline x86-64, outside dispatched code:", *sorted(strays)]))
    print(f"{len(examples)} functions go beyond baseline x86-64, all chosen at run time.")


if __name__ == "__main__":
    main(sys.argv[1])
