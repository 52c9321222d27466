"""`loopscope manage`"""

import os

import typer

CONTEXT_SETTINGS = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}


def command(context: typer.Context) -> None:
    """Run one of Django's commands, such as migrate. It reads LOOPSCOPE_DATA_DIR and LOOPSCOPE_CONFIG."""
    from django.core.management import execute_from_command_line

    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "loopscope.settings")
    execute_from_command_line(["loopscope manage", *context.args])
