"""The routes, and running them on a socket."""

import asyncio
import re
import secrets
import socket
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from importlib.resources import files
from urllib.parse import urlsplit

import uvicorn
from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.responses import JSONResponse
from pydantic import TypeAdapter
from starlette.exceptions import HTTPException

from edu_dist.common.errors import UserError
from edu_dist.common.network import is_loopback
from edu_dist.corpora.persona_file import MAX_FILE_BYTES, Additions, read_persona
from edu_dist.export.bundle import Bundle
from edu_dist.judges.judge import Judge
from edu_dist.serving.completions import Completions, find_model, read_body
from edu_dist.serving.errors import ApiError
from edu_dist.serving.responses import Json, model_entry
from edu_dist.serving.scheduler import Scheduler

_SCRIPTS = ("page", "sidebar", "view", "history", "downloads", "server", "storage", "migration")
_PAGE = {
    "/": ("index.html", "text/html"),
    **{f"/{name}.js": (f"{name}.js", "text/javascript") for name in _SCRIPTS},
    "/page.css": ("page.css", "text/css"),
}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_SECONDS_TO_FINISH = 3  # for clients that are still sending or reading when the server is told to stop


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, completions: Completions) -> None:
        super().__init__(config)
        self._completions = completions

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._completions.stop()
        await super().shutdown(sockets)


@contextmanager
def server_for(models: Mapping[str, Bundle], checker: Judge | None, api_key: str | None) -> Iterator[uvicorn.Server]:
    with closing(Scheduler()) as scheduler:
        completions = Completions(models, checker, scheduler)
        app = _app(models, completions, api_key)
        options = {"log_config": None, "access_log": False, "timeout_graceful_shutdown": _SECONDS_TO_FINISH}
        yield _Server(uvicorn.Config(app, ws="none", **options), completions)  # type: ignore[arg-type]


def address_of(listening: socket.socket) -> str:
    host, port, *_ = listening.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _app(models: Mapping[str, Bundle], completions: Completions, api_key: str | None) -> FastAPI:
    # FastAPI's own documentation pages fetch scripts from elsewhere, and its telemetry could export users' requests.
    app = FastAPI(
        openapi_url=None, telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False}
    )
    started = int(time.time())

    async def allowed(request: Request) -> None:
        check_access(request, api_key)

    api = APIRouter(prefix="/v1", dependencies=[Depends(allowed)])

    @api.get("/models")
    async def list_models() -> Json:
        return {"object": "list", "data": [model_entry(name, loaded, started) for name, loaded in models.items()]}

    @api.get("/models/{name:path}")
    async def one_model(name: str) -> Json:
        return model_entry(name, find_model(models, name), started)

    @api.post("/chat/completions")
    async def complete() -> Response:
        return completions

    @api.post("/persona")
    async def persona_in_file(request: Request) -> Json:
        content = await read_body(request, MAX_FILE_BYTES)
        return await asyncio.to_thread(_persona_in, content, request.query_params.get("name", ""))

    @app.exception_handler(ApiError)
    async def refuse(_: Request, error: ApiError) -> Response:
        return JSONResponse(error.body, error.status, {"Retry-After": "1"} if error.status == 429 else None)

    @app.exception_handler(HTTPException)
    async def refuse_route(request: Request, error: HTTPException) -> Response:
        message = f"{error.detail}. This server has GET /v1/models and POST /v1/chat/completions."
        return await refuse(request, ApiError(error.status_code, message))

    app.include_router(api)
    for route, (name, media_type) in _PAGE.items():
        app.get(route)(_page_file(name, media_type))
    return app


def _persona_in(content: bytes, name: str) -> Json:
    """Of a file that the page was given. Of its name, only the extension counts."""
    extension = re.search(r"\.[A-Za-z0-9]{1,10}\Z", name)
    with tempfile.NamedTemporaryFile(suffix=extension[0] if extension else "") as file:
        file.write(content)
        file.flush()
        try:
            persona = read_persona(file.name)
        except UserError as error:
            message = str(error).replace(file.name, "The file").partition(" Name the file's encoding")[0]
            raise ApiError(400, message) from None
    return {
        "persona": persona.text,
        "name": persona.name,
        "greetings": list(filter(None, [persona.greeting, *persona.other_greetings])),
        "additions": TypeAdapter(Additions).dump_python(persona.additions, exclude_defaults=True),
    }


def _page_file(name: str, media_type: str) -> Callable[[], Response]:
    content = (files("edu_dist.serving") / "page" / name).read_bytes()
    return lambda: Response(content, media_type=media_type, headers=_PAGE_HEADERS)


def check_access(request: Request, api_key: str | None) -> None:
    """A browser names the calling page in `Origin`. Other clients send none."""
    host = request.headers.get("host", "")
    origin = request.headers.get("origin")
    if origin is not None and origin.partition("://")[2] != host:
        raise ApiError(403, "A page from another site may not call this server.")
    if api_key is None:
        # Another site can point its own name at 127.0.0.1, and its page then has our origin. It still has its name.
        if not is_loopback(_name_in(host)):
            raise ApiError(403, "Without an API key, this server answers only under localhost or a loopback address.")
        return
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secrets.compare_digest(given.encode(), api_key.encode()):
        raise ApiError(401, "The API key is missing or wrong.", code="invalid_api_key")


def _name_in(host_header: str) -> str:
    try:
        return urlsplit(f"//{host_header}").hostname or ""
    except ValueError:
        return ""
