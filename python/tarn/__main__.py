"""The tarn command: becomes the program that the wheel holds."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    program = Path(__file__).with_name("bin") / "tarn"
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(program, ["tarn", *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"tarn: cannot run {program}: {error.strerror}")


if __name__ == "__main__":
    main()
