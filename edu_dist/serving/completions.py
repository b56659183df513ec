"""`POST /v1/chat/completions`: a request's life, from its body to its last byte or its client's hanging up."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress

from fastapi import Request, Response
from fastapi.responses import JSONResponse, StreamingResponse
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from edu_dist.common.errors import TooLongError, UserError
from edu_dist.export.bundle import Bundle
from edu_dist.judges.judge import Judge
from edu_dist.serving.errors import ApiError, of_decoding, too_long
from edu_dist.serving.job import Job, Piece
from edu_dist.serving.requests import MAX_BODY_BYTES, ChatRequest
from edu_dist.serving.responses import DONE, Completion, event
from edu_dist.serving.scheduler import Scheduler

MAX_REQUESTS = 64  # that wait or are decoded
Pieces = asyncio.Queue[Piece | None]


def find_model(models: Mapping[str, Bundle], name: str) -> Bundle:
    if name not in models:
        message = f"The model {name[:200]!r} does not exist. This server has {', '.join(models)}."
        raise ApiError(404, message, "model", "model_not_found")
    return models[name]


class Completions(Response):
    """An ASGI application, so that one `finally` sees every way in which a request can end."""

    def __init__(self, models: Mapping[str, Bundle], checker: Judge | None, scheduler: Scheduler) -> None:
        super().__init__()
        self._models = models
        self._checker = checker
        self._scheduler = scheduler
        self._requests = 0
        self._jobs: set[Job] = set()
        self._is_stopping = False

    def stop(self) -> None:
        """Every client that waits is told why it gets no more."""
        self._is_stopping = True
        for job in list(self._jobs):
            job.end(_stopping())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # The server cancels a request whose client is still sending, or not reading, when it stops.
        with suppress(ClientDisconnect, asyncio.CancelledError):
            request = ChatRequest.parse(await read_body(Request(scope, receive), MAX_BODY_BYTES))
            loaded = find_model(self._models, request.model)
            if self._requests >= MAX_REQUESTS:
                raise ApiError(429, f"{MAX_REQUESTS} requests are waiting. Try again soon.", code="rate_limit_exceeded")
            async with self._running(request, loaded) as (job, pieces):
                answer = (
                    _streamed(request, job, pieces) if request.stream else await _whole(request, job, pieces, receive)
                )
                await answer(scope, receive, send)

    @asynccontextmanager
    async def _running(self, request: ChatRequest, loaded: Bundle) -> AsyncIterator[tuple[Job, Pieces]]:
        loop = asyncio.get_running_loop()
        pieces: Pieces = asyncio.Queue()

        def hand_over(piece: Piece | None) -> None:
            with suppress(RuntimeError):  # the server is stopping, and its loop has closed
                loop.call_soon_threadsafe(pieces.put_nowait, piece)

        self._requests += 1
        job = None
        try:
            job = await asyncio.to_thread(Job, request, loaded, self._checker, hand_over)
            self._jobs.add(job)
            if self._is_stopping:
                raise _stopping()
            self._scheduler.add(job)
            yield job, pieces
        except TooLongError as error:
            raise too_long(str(error)) from None
        except UserError as error:
            raise ApiError(400, str(error)) from None
        finally:
            self._requests -= 1
            if job:
                job.end()
                self._jobs.discard(job)


def _stopping() -> ApiError:
    return ApiError(503, "The server is stopping.")


async def read_body(request: Request, limit: int) -> bytes:
    too_large = ApiError(413, f"The body has more than {limit:,} bytes, the limit.", code="request_too_large")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    async for part in request.stream():
        body += part
        if len(body) > limit:
            raise too_large
    return bytes(body)


async def _whole(request: ChatRequest, job: Job, pieces: Pieces, receive: Receive) -> Response:
    async def watch_client() -> None:
        await receive()  # once the body is read, the only message left says that the client has gone
        pieces.put_nowait(None)

    watching = asyncio.create_task(watch_client())
    try:
        while await pieces.get() is not None:
            pass
    finally:
        watching.cancel()
    if job.error:
        raise of_decoding(job.error)
    return JSONResponse(Completion(request, job).whole())


def _streamed(request: ChatRequest, job: Job, pieces: Pieces) -> Response:
    """Starlette ends the stream when the client goes."""
    completion = Completion(request, job)

    async def events() -> AsyncIterator[str]:
        yield "".join(map(event, completion.first_chunks()))
        while (piece := await pieces.get()) is not None:
            yield event(completion.chunk(piece))
        yield event(of_decoding(job.error).body) if job.error else "".join(map(event, completion.last_chunks())) + DONE

    return StreamingResponse(events(), media_type="text/event-stream", headers={"Cache-Control": "no-cache"})
