"""Serves the live page."""

from importlib.metadata import version

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse, HTMLResponse

from .document import live_document, plotly_file


def page_router() -> APIRouter:
    router = APIRouter(include_in_schema=False)
    plotly_name = f"plotly-{version('plotly')}.min.js"
    page = live_document(plotly_name)

    @router.get("/")
    def index() -> Response:
        return HTMLResponse(
            page.html, headers={"Content-Security-Policy": page.policy, "Cache-Control": "no-cache"}
        )

    @router.get(f"/{plotly_name}")
    def plotly() -> Response:
        return FileResponse(plotly_file(), headers={"Cache-Control": "max-age=31536000, immutable"})

    return router
