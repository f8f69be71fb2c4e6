"""The JSON API under the page. Handlers copy what they need, and leave any long work to another thread."""

import asyncio
import heapq
import time
from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated, Any, Literal, TypeVar

import msgspec
import numpy as np
from aiohttp import web
from msgspec import Meta

from ..engine.records import POINT, Tally
from ..engine.view import Recent, View
from ..jit import Records
from ..notices import Notices, printable
from ..pipeline.stage import Flag
from ..status import Status
from .trial import try_out

Result = TypeVar("Result")

_MOST_POINTS = 2000
_MOST_WAITING = 16  # computations


class Search(msgspec.Struct, forbid_unknown_fields=True):
    search: Annotated[str, Meta(max_length=200)] = ""
    after: str = ""
    limit: Annotated[int, Meta(ge=1, le=200)] = 100


class Question(msgspec.Struct, forbid_unknown_fields=True):
    series: str


class Point(msgspec.Struct):
    ts: float
    raw: float
    flag: Literal["ok", "outlier", "step", "capped", "settled"] = "ok"


class Computation(Question):
    points: Annotated[list[Point], Meta(max_length=_MOST_POINTS)] | None = None  # instead of those remembered


class SplineQuestion(Computation):
    at: Annotated[list[float], Meta(max_length=5 * _MOST_POINTS)] | None = None


class TrialQuestion(Computation, kw_only=True):
    pipeline: Annotated[str, Meta(max_length=500)]


class Api:
    def __init__(self, view: View, status: Status, notices: Notices) -> None:
        self._view, self._status, self._notices = view, status, notices
        self._turn, self._waiting = asyncio.Lock(), 0

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/status", self.status),
            web.get("/api/series", self.series),
            web.get("/api/points", self.points),
            web.get("/api/notices", self.notices),
            web.post("/api/spline", self.spline),
            web.post("/api/try", self.trial),
        ]

    async def status(self, _request: web.Request) -> web.Response:
        status, view = self._status, self._view
        return _json(
            now=time.time(),
            ready=status.ready,
            why_not_ready=printable(status.why_not_ready),
            broker=status.broker,
            subscriptions=view.settings.subscriptions,
            last_message=status.last_message,
            series=view.census(),
            counts={tally.name.lower(): view.tally[tally] for tally in Tally},
            partitions=[{"number": number, "lag": lag} for number, lag in enumerate(status.lags) if lag is not None],
        )

    async def series(self, request: web.Request) -> web.Response:
        matches, names = await asyncio.to_thread(_search, self._view.names(), await _read(request, Search))
        return _json(now=time.time(), matches=matches, series=[self._summary(n) for n in names if n in self._view])

    async def points(self, request: web.Request) -> web.Response:
        question = await _read(request, Question)
        recent = self._recent(question)
        points = [
            {"ts": ts, "raw": raw, "value": value, "flag": Flag(flag).name.lower()}
            for ts, raw, value, flag in recent.points.tolist()
        ]
        return _json(now=time.time(), series=self._summary(question.series), end=recent.end, points=points)

    async def notices(self, _request: web.Request) -> web.Response:
        notices = [
            asdict(notice) | {key: printable(getattr(notice, key)) for key in ("topic", "field", "why")}
            for notice in self._notices.recent()
        ]
        return _json(now=time.time(), notices=notices)

    async def spline(self, request: web.Request) -> web.Response:
        question = await _read(request, SplineQuestion)
        recent = self._recent(question)

        def compute() -> dict[str, Any]:
            from .refit import refit  # the library's fit is of no other use to the daemon, and would slow its start

            return refit(recent, np.array(recent.points["ts"] if question.at is None else question.at, float))._asdict()

        return _json(**await self._compute(compute))

    async def trial(self, request: web.Request) -> web.Response:
        question = await _read(request, TrialQuestion)
        recent = self._recent(question)
        trial = await self._compute(lambda: try_out(self._view.settings, recent, question.pipeline))
        flags = [Flag(flag).name.lower() for flag in trial.flag.tolist()]
        return _json(ts=recent.points["ts"], **trial._asdict() | {"flag": flags})

    def _summary(self, name: str) -> dict[str, Any]:
        summary = msgspec.structs.asdict(self._view.summary(name))
        source = summary.pop("source")
        summary["title"] = name.removeprefix(f"{self._view.settings.output.prefix}/")
        return summary | {key: printable(getattr(source, key)) for key in ("topic", "field", "unit")}

    def _recent(self, question: Question) -> Recent:
        if question.series not in self._view:
            raise _error(web.HTTPNotFound, "there is no such series: /api/series lists their names")
        recent = self._view.recent(question.series, _MOST_POINTS)
        if isinstance(question, Computation) and question.points is not None:
            return recent._replace(points=_records(question.points))
        return recent

    async def _compute(self, work: Callable[[], Result]) -> Result:
        """One at a time, so that however many browsers ask, one thread competes with the daemon."""
        if self._waiting >= _MOST_WAITING:
            raise _error(web.HTTPServiceUnavailable, "too many computations are waiting: try again shortly")
        self._waiting += 1
        try:
            async with self._turn:
                return await asyncio.to_thread(work)
        except ValueError as error:
            raise _error(web.HTTPBadRequest, str(error)) from None
        finally:
            self._waiting -= 1


def _search(names: list[str], wanted: Search) -> tuple[int, list[str]]:
    for word in set(wanted.search.lower().split()):
        names = [name for name in names if word in name.lower()]
    return len(names), heapq.nsmallest(wanted.limit, (name for name in names if name > wanted.after))


def _records(points: list[Point]) -> Records:
    return np.array([(point.ts, point.raw, np.nan, Flag[point.flag.upper()]) for point in points], POINT)


async def _read(request: web.Request, form: type[Result]) -> Result:
    try:
        if request.method != "POST":
            return msgspec.convert(dict(request.query), form, strict=False)
        if request.content_type != "application/json":  # which no other site's page can send
            raise _error(web.HTTPUnsupportedMediaType, "send JSON, with Content-Type: application/json")
        return msgspec.json.decode(await request.read(), type=form)
    except (ValueError, RecursionError) as error:
        raise _error(web.HTTPBadRequest, str(error)) from None


def _json(**fields: Any) -> web.Response:
    """NaN becomes null."""
    body = msgspec.json.encode(fields, enc_hook=lambda numbers: numbers.tolist())
    return web.Response(body=body, content_type="application/json")


def _error(kind: type[web.HTTPError], why: str) -> web.HTTPError:
    return kind(text=msgspec.json.encode({"error": printable(why)}).decode(), content_type="application/json")
