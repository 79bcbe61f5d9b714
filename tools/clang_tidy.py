"""Runs clang-tidy on each of the project's C and C++ sources, with the flags that Bazel uses."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FLAGS_WITH_VALUES = ("-iquote", "-isystem")
KEPT_PREFIXES = ("-D", "-I", "-std=", "-fno-exceptions", "-fno-rtti")


def bazel(*arguments: str) -> str:
    command = [str(ROOT / "tools/bazel"), *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def flags_by_source() -> dict[str, list[str]]:
    query = bazel(
        "aquery", "--output=jsonproto", "--noshow_progress", "mnemonic(CppCompile, //...)"
    )
    sources = {}
    for action in json.loads(query)["actions"]:
        arguments: list[str] = action["arguments"]
        sources[arguments[arguments.index("-c") + 1]] = [
            flag
            for before, flag in zip(["", *arguments], arguments, strict=False)
            if flag.startswith(KEPT_PREFIXES)
            or flag in FLAGS_WITH_VALUES
            or before in FLAGS_WITH_VALUES
        ]
    return sources


def main() -> int:
    # Generated headers must exist, and a build links every dependency into the execution root.
    bazel(
        "build", "--noshow_progress", "--output_groups=compilation_prerequisites_INTERNAL_", "//..."
    )
    sources = {name: flags for name, flags in flags_by_source().items() if not name.endswith(".S")}
    folder = bazel("info", "execution_root").strip()

    def check(source: str) -> bool:
        command = [
            sys.argv[1],
            "--quiet",
            f"--config-file={ROOT / '.clang-tidy'}",
            source,
            "--",
            *sources[source],
            # Elsewhere each target of Highway has the same code, and one takes a third of the time.
            *([] if "/ukernels/" in source else ["-DHWY_COMPILE_ONLY_STATIC"]),
        ]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if result.returncode != 0:
            print(result.stdout, result.stderr, flush=True)
        return result.returncode == 0

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = list(pool.map(check, sources))
    print(f"clang-tidy: {sum(passed)} of {len(passed)} files are clean")
    return 0 if passed and all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
