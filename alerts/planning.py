"""Decides who is told what."""


def plan(now: float) -> None:
    pass
