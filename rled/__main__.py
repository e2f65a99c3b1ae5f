import sys

from rled.cli import main

sys.exit(main())
