#!/usr/bin/env python
"""Django's commands, from a checkout. An installed wheel has them as `loopscope manage`."""

import sys

from loopscope.cli import main

if __name__ == "__main__":
    sys.argv.insert(1, "manage")
    main()
