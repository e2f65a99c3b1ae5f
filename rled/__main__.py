"""The entry point. It imports nothing until Ctrl-C can be met without a traceback."""

import sys


def main() -> int:
    try:
        from rled import cli

        return cli.main()
    except KeyboardInterrupt:
        print("stopped", file=sys.stderr)
        return 130


if __name__ == "__main__":
    sys.exit(main())
