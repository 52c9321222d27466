"""`python -m tests.support.on_postgresql [PYTEST ARGUMENTS]` runs tests on a PostgreSQL of their own."""

import os
import subprocess
import sys

from tests.support.services import PostgreSQL

if __name__ == "__main__":
    with PostgreSQL() as server:
        tests = subprocess.run(
            [sys.executable, "-m", "pytest", *sys.argv[1:]], env=os.environ | {"DATABASE_URL": server.url}
        )
    sys.exit(tests.returncode)
