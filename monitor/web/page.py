"""The page."""

from fastapi import APIRouter


def page_router() -> APIRouter:
    return APIRouter()
