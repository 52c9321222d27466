"""`loopscope manage backup`"""

from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser
from django.db import DatabaseError, connection


class Command(BaseCommand):
    help = "Copy the SQLite database to a new file, consistently, while Loopscope goes on running."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *_: Any, file: Path, **__: Any) -> None:
        if connection.vendor != "sqlite":
            raise CommandError("back up PostgreSQL with pg_dump")
        try:
            file.touch(mode=0o600, exist_ok=False)
        except OSError as error:
            raise CommandError(f"cannot create {file}: {error.strerror}") from None
        try:
            with connection.cursor() as cursor:
                cursor.execute("VACUUM INTO %s", [str(file.absolute())])
        except DatabaseError as error:
            file.unlink()
            raise CommandError(f"cannot write {file}: {error}") from None
        self.stdout.write(f"Wrote {file}.")
