"""Serves the live page."""

from importlib.metadata import version

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse, HTMLResponse

from .document import document, plotly_file


def page_router() -> APIRouter:
    router = APIRouter(include_in_schema=False)
    plotly_name = f"plotly-{version('plotly')}.min.js"
    page = document(
        data="null",
        plotly=f'<script async src="{plotly_name}"></script>',
        script_source="'self'",
        connect_source="'self'",
    )

    @router.get("/")
    def index() -> Response:
        return HTMLResponse(
            page.html, headers={"Content-Security-Policy": page.policy, "Cache-Control": "no-cache"}
        )

    @router.get(f"/{plotly_name}")
    def plotly() -> Response:
        return FileResponse(plotly_file(), headers={"Cache-Control": "max-age=31536000, immutable"})

    return router
