"""The page on which a reader tries the routes."""

from fastapi import FastAPI, Request
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute
from fastapi_offline import FastAPIOffline

from embedscore.version import __version__

_DARK_MODE = b"""<script>
const isDark = matchMedia("(prefers-color-scheme: dark)").matches
document.documentElement.classList.toggle("dark-mode", isDark)
</script>"""


def app_with_page(description: str) -> FastAPI:
    """As in earlier releases, the page also answers HEAD, and at /redoc."""
    app = FastAPIOffline(
        title="embedscore",
        version=__version__,
        description=description,
        redoc_url=None,  # ReDoc fetches its logo from another host
    )
    pages = {route.path: route.endpoint for route in app.routes if isinstance(route, APIRoute)}
    app.router.routes[:] = [route for route in app.routes if not isinstance(route, APIRoute)]

    async def docs(request: Request) -> HTMLResponse:
        page = await pages["/docs"](request)
        return HTMLResponse(page.body.replace(b"</head>", _DARK_MODE + b"</head>"))

    for path, page in (pages | {"/docs": docs, "/redoc": docs}).items():
        app.add_api_route(path, page, methods=["GET", "HEAD"], include_in_schema=False)
    return app
