#!/usr/bin/env -S python3 -B
"""Runs scaling studies of rowsort, plots them, and projects them to larger machines."""

import argparse
import signal
import sys

from rowsort_scaling import StudyError, model, plot, sweep

EXAMPLES = """examples:
  rowsort-scaling run strong --ranks 1,2,4,8 --rows 10000000 -o one-file
  rowsort-scaling run strong --ranks 1,2,4,8 --rows 10000000 -o shards -- --shards
  rowsort-scaling run weak --ranks 1,2,4,8 --records 100000000 -o table
  rowsort-scaling run strong --input halos.h5 -o halos -- --key halos/id --carry halos
  rowsort-scaling plot one-file.csv shards.csv -o both.png
  rowsort-scaling project one-file.csv shards.csv --terabytes 10
"""


def parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="rowsort-scaling",
        description=__doc__,
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in (("run", sweep), ("plot", plot), ("project", model)):
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        module.add_options(command)
        command.set_defaults(action=module.main)
    divide = words.index("--") if words[:1] == ["run"] and "--" in words else len(words)
    options = parser.parse_args(words[:divide])
    options.sort_options = words[divide + 1 :]
    return options


def main() -> int:
    options = parse(sys.argv[1:])
    # Slurm ends a job with SIGTERM, and the scratch files should go then too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        options.action(options)
    except StudyError as error:
        print(f"rowsort-scaling: {error}", file=sys.stderr)
        return error.status
    except OSError as error:
        print(f"rowsort-scaling: {error.filename or 'failed'}: {error.strerror}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("rowsort-scaling: stopped by a signal; finished runs are in the CSV", file=sys.stderr)
        return 75
    return 0


if __name__ == "__main__":
    sys.exit(main())
