"""A storm updates the same rows in every batch. With room on its own page, PostgreSQL reuses a row's old place."""

from typing import Any

from django.db import migrations

_FILL_FACTORS = {"history_conditionspan": 45, "history_writecount": 80}


def leave_room(apps: Any, editor: Any) -> None:
    if editor.connection.vendor == "postgresql":
        for table, percent in _FILL_FACTORS.items():
            editor.execute(f"ALTER TABLE {table} SET (fillfactor = {percent})")


class Migration(migrations.Migration):
    dependencies = [("history", "0001_initial")]
    operations = [migrations.RunPython(leave_room, migrations.RunPython.noop)]
