"""`loopscope manage user`."""

import sys
from getpass import getpass
from typing import Any

from axes.utils import reset
from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError, CommandParser

from dashboard.access.callers import role_of
from dashboard.access.models import Role


class Command(BaseCommand):
    help = "Add, list, change and remove the people who can log in."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        add = actions.add_parser("add", help="Add a local user.")
        password = actions.add_parser("password", help="Set a password, which ends sessions and a lockout.")
        role = actions.add_parser("role", help="Change a user's role.")
        remove = actions.add_parser("remove", help="Remove a user and end their sessions.")
        actions.add_parser("list", help="List users and their roles.")
        for action in (add, password, role, remove):
            action.add_argument("name")
        for action in (add, password):
            action.add_argument("--password-stdin", action="store_true", help="Read the password instead of asking.")
        add.add_argument("--role", choices=Role.values, default=Role.VIEWER)
        role.add_argument("role", choices=Role.values)

    def handle(self, action: str, name: str = "", role: str = "", password_stdin: bool = False, **_: Any) -> None:
        if action == "list":
            for user in User.objects.order_by("username"):
                self.stdout.write(f"{user.username}\t{role_of(user)}\t{user.first_name}".rstrip())
            return
        user = User(username=name) if action == "add" else _existing(name)
        if action == "remove":
            user.delete()
            self.stdout.write(f"Removed {name}.")
            return
        if role:
            user.is_superuser = role == Role.ADMIN
        try:
            if action != "role":
                user.full_clean(exclude=["password"])
                _set_password(user, sys.stdin.readline().rstrip("\r\n") if password_stdin else _ask_for_password())
        except ValidationError as error:
            raise CommandError(" ".join(error.messages)) from None
        user.save()
        self.stdout.write(f"{name} can log in, with the role {role_of(user)}.")


def _existing(name: str) -> User:
    if user := User.objects.filter(username=name).first():
        return user
    raise CommandError(f"There is no user {name!r}.")


def _ask_for_password() -> str:
    if not sys.stdin.isatty():
        raise CommandError("There is no terminal to ask for the password on; pipe it in with --password-stdin.")
    password = getpass("Password: ")
    if password != getpass("Password again: "):
        raise CommandError("The two passwords differ.")
    return password


def _set_password(user: User, password: str) -> None:
    validate_password(password, user)
    user.set_password(password)
    reset(username=user.username)
