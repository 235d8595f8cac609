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
    app = FastAPIOffline(
        title="embedscore",
        version=__version__,
        description=description,
        redoc_url=None,  # ReDoc fetches its logo from another host
    )
    [plain] = (each for each in app.routes if isinstance(each, APIRoute) and each.path == "/docs")
    app.routes.remove(plain)

    @app.get("/docs", include_in_schema=False)
    async def docs(request: Request) -> HTMLResponse:
        page = await plain.endpoint(request)
        return HTMLResponse(page.body.replace(b"</head>", _DARK_MODE + b"</head>"))

    return app
