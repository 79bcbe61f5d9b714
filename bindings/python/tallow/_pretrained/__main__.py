"""The command tallow-pretrained."""

import argparse
import os
import sys

from tallow._errors import FILE_ACCESS, Error, explain
from tallow._pretrained import CACHE_TYPES, DELEGATES, MODES, compile_pretrained


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="tallow-pretrained",
        description="Compiles a language model, Whisper or a sentence embedder into one file.",
        epilog="Example: tallow-pretrained openai/whisper-base -o base.tlw --quantize int8-dynamic",
    )
    parser.add_argument(
        "model", metavar="NAME_OR_FOLDER", help="a name on huggingface.co, or a folder"
    )
    parser.add_argument("-o", "--output", required=True, help="the .tlw file to write")
    parser.add_argument("--quantize", choices=MODES, help="trade some accuracy for speed and size")
    parser.add_argument(
        "--context",
        type=int,
        metavar="N",
        help="the most tokens; by default the model's own, up to 8192",
    )
    parser.add_argument(
        "--cache-type",
        choices=CACHE_TYPES,
        help="by default float16 if quantized, and else float32",
    )
    parser.add_argument(
        "--delegate",
        choices=DELEGATES,
        default=DELEGATES[0],
        help="with vulkan, it can run on a GPU too",
    )
    arguments = parser.parse_args()
    try:
        # Before the work, which may take an hour.
        folder = os.path.dirname(os.path.abspath(arguments.output))
        if os.path.isdir(arguments.output) or not os.access(folder, os.W_OK):
            raise explain(
                f"cannot write '{arguments.output}'",
                "it is a folder, or its folder is missing or read-only",
                "check the path and the permissions",
                FILE_ACCESS,
            )
        program = compile_pretrained(
            arguments.model,
            arguments.quantize,
            arguments.context,
            arguments.cache_type,
            delegate=arguments.delegate,
        )
        program.save(arguments.output)
    except Error as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    print(
        f"wrote {arguments.output}, {os.path.getsize(arguments.output) / 1e6:.1f} MB",
        file=sys.stderr,
    )


if __name__ == "__main__":
    main()
