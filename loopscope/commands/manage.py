"""`loopscope manage`"""

import typer

from loopscope.commands import options
from loopscope.startup import migrate, set_up_django

CONTEXT_SETTINGS = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}


def command(context: typer.Context, config_file: options.ConfigFile = None, data_dir: options.DataDir = None) -> None:
    """Manage users, clusters and backups, or run one of Django's commands. `loopscope manage help` lists them."""
    from django.core.management import execute_from_command_line, get_commands

    set_up_django(config_file, data_dir)
    if (
        context.args and get_commands().get(context.args[0], "django.core") != "django.core"
    ):  # those may be about the schema
        migrate()
    execute_from_command_line(["loopscope manage", *context.args])
