"""Errors as RFC 9457 problem details."""

from http import HTTPStatus

from django.http import JsonResponse
from pydantic import BaseModel, Field

MEDIA_TYPE = "application/problem+json"


class Mistake(BaseModel):
    parameter: str
    detail: str


class Problem(BaseModel):
    type: str
    title: str
    status: int
    detail: str
    errors: list[Mistake] = Field(description="Each parameter or body key that is at fault.")


class BadParameter(Exception):
    def __init__(self, parameter: str, detail: str) -> None:
        self.mistake = Mistake(parameter=parameter, detail=detail)


def problem(status: int, detail: str, mistakes: list[Mistake] | None = None) -> JsonResponse:
    body = Problem(
        type="about:blank", title=HTTPStatus(status).phrase, status=status, detail=detail, errors=mistakes or []
    )
    return JsonResponse(body.model_dump(), status=status, content_type=MEDIA_TYPE)


def bad_request(mistakes: list[Mistake]) -> JsonResponse:
    return problem(400, "; ".join(f"{mistake.parameter}: {mistake.detail}" for mistake in mistakes), mistakes)
