"""Serves the live page."""

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import HTMLResponse

from .document import digest, live_document, read_modules


def page_router() -> APIRouter:
    router = APIRouter(include_in_schema=False)
    modules = read_modules()
    # The folder is named after its content, so browsers may keep it for ever and still see an upgrade.
    folder = f"static/{digest(''.join(modules.values()))[:12]}"
    page = live_document(folder)
    # Another site must not frame the page and steer clicks onto its writing controls.
    policy = f"{page.policy}; frame-ancestors 'self'"

    @router.get("/")
    async def index() -> Response:
        return HTMLResponse(
            page.html, headers={"Content-Security-Policy": policy, "Cache-Control": "no-cache"}
        )

    @router.get(f"/{folder}/{{name}}")
    async def module(name: str) -> Response:
        if name not in modules:
            raise HTTPException(404)
        headers = {"Cache-Control": "max-age=31536000, immutable"}
        return Response(modules[name], media_type="text/javascript", headers=headers)

    return router
