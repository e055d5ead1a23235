"""Lessons with their timeline and effect, the proposals about them, the policy and the kill switch."""

import asyncio
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import Depends, Form, Response

from midwatch.console.paging import Paged
from midwatch.console.section import Section
from midwatch.console.view import View, Viewing
from midwatch.experience import Lesson, Partition
from midwatch.learning import policy, proof, words
from midwatch.learning.base import check_names
from midwatch.learning.lessons import REVIEWS, Review
from midwatch.showing import as_json

section = Section("/lessons", "Lessons", "lessons", "approver", group="Knowledge", key="l")

MOST_MATCHES = 100

Field = Annotated[str, Form()]


@dataclass(frozen=True)
class Place:
    """One project and env. The agent's own is an approver's; other agents' are the operator's alone."""

    view: View
    partition: Partition

    @classmethod
    def of(cls, view: View, partition: Partition) -> "Place":
        check_names(project=partition.project, env=partition.env)
        if partition.project != view.desk.learning.home.project:
            view.require("operator")
        return cls(view, partition)

    @property
    def is_home(self) -> bool:
        return self.partition == self.view.desk.learning.home

    @property
    def only(self) -> dict[str, Any]:
        return {"project": self.partition.project, "env": self.partition.env}

    def url(self, path: str = "", **query: object) -> str:
        return self.view.url(f"/lessons{path}", **({} if self.is_home else self.only), **query)

    async def page(self, template: str, **context: Any) -> Response:
        loop, all_projects = self.view.desk.learning, self.view.has("operator")
        kill, known, proposed = await asyncio.gather(
            loop.killed(),
            loop.lessons.partitions(None if all_projects else loop.home.project),
            loop.lessons.count_proposals(self.partition),
        )
        places = [Place(self.view, it) for it in dict.fromkeys((loop.home, self.partition, *known))]
        frame = {"place": self, "places": places, "kill": kill, "proposed": proposed, "words": words}
        return await self.view.page(template, **frame, effect_of=proof.effect, **context)


async def _place(view: Viewing, project: str = "", env: str = "") -> Place:
    home = view.desk.learning.home
    return Place.of(view, Partition(project or home.project, env or home.env))


Placed = Annotated[Place, Depends(_place)]


@section.router.get("")
async def listing(place: Placed, window: Paged, status: str = "", q: str = "") -> Response:
    loop = place.view.desk.learning
    if q:
        ids = await loop.index.nearest(place.partition, q[:200], MOST_MATCHES)
        found = window.cut(sorted(await loop.lessons.find(id=ids, limit=None), key=lambda it: ids.index(it.id)))
    else:
        span: dict[str, Any] = {"limit": window.limit, "offset": window.offset}
        found = window.page(await loop.lessons.find(status=status or None, **span, **place.only))
    counts = await loop.lessons.count(place.partition)
    return await place.page("lessons.html", lessons=found, counts=counts, status=status, q=q)


@section.router.get("/proposals")
async def proposals(place: Placed, window: Paged, state: Literal["open", "all"] = "open") -> Response:
    lessons = place.view.desk.learning.lessons
    found = await lessons.proposals(state, limit=window.limit, offset=window.offset, **place.only)
    about = {it.id: it for it in await lessons.find(id={it.lesson for it in found})}
    return await place.page("lesson_proposals.html", proposals=window.page(found), lessons=about, state=state)


@section.router.post("/proposals/{id}")
async def resolve(view: Viewing, id: str, accept: Annotated[bool, Form()], reason: Field = "") -> Response:
    lessons = view.desk.learning.lessons
    place, _ = await _lesson(view, (await lessons.proposal(id)).lesson)
    lesson = await lessons.resolve(id, accept, view.caller.principal.identity, reason)
    done = "Accepted" if accept else "Rejected"
    return view.redirect(place.url("/proposals"), f"{done}. The lesson is {words.standing(lesson)}.")


@section.router.get("/timeline")
async def timeline(place: Placed, window: Paged) -> Response:
    lessons = place.view.desk.learning.lessons
    found = await lessons.transitions(limit=window.limit, offset=window.offset, **place.only)
    texts = {it.id: it.text for it in await lessons.find(id={it.lesson for it in found})}
    return await place.page("lesson_timeline.html", changes=window.page(found), texts=texts)


@section.router.get("/policy")
async def show_policy(place: Placed, window: Paged) -> Response:
    policies, where = place.view.desk.learning.policy, place.partition
    now, own, revisions = await asyncio.gather(
        policies.get(where),
        policies.overrides(where.project, where.env),
        policies.history(where.project, where.env, window.span.stop),
    )
    set_here = {key for key in words.MEANINGS if any(policy.is_under(it, key) for it in own)}
    return await place.page(
        "lesson_policy.html", policy=now, own=set_here, revisions=window.cut(revisions), schema=policy, json=as_json
    )


@section.router.post("/policy")
async def set_policy(
    place: Placed, key: Field, value: Field = "", unset: Annotated[bool, Form()] = False, reason: Field = ""
) -> Response:
    view, where = place.view, place.partition
    view.require("operator")
    given, gone = ({}, [key]) if unset else ({key: policy.read_value(value)}, [])
    by = view.caller.principal.identity
    now = await view.desk.learning.policy.patch(where.project, where.env, by, given, gone, reason)
    return view.redirect(place.url("/policy"), f"The policy of {where} is {now.version}.")


@section.router.post("/kill")
async def kill(place: Placed, on: Annotated[bool, Form()], reason: Field = "") -> Response:
    view = place.view
    view.caller.check_decides_for(view.desk.config.agent_names)
    await view.desk.learning.kill(on, view.caller.principal.identity, reason)
    return view.redirect(place.url(), "" if on else "Lessons are given and drawn again.")


@section.router.get("/{id}")
async def show(view: Viewing, window: Paged, id: str) -> Response:
    (place, lesson), lessons = await _lesson(view, id), view.desk.learning.lessons
    changes, open = await asyncio.gather(
        lessons.transitions(lesson=id, limit=window.limit, offset=window.offset), lessons.proposals(lesson=id)
    )
    return await place.page("lesson.html", lesson=lesson, changes=window.page(changes), proposals=open)


@section.router.post("/{id}")
async def review(view: Viewing, id: str, review: Annotated[Review, Form()], reason: Field = "") -> Response:
    await _lesson(view, id)
    lesson = await view.desk.learning.lessons.change(id, view.caller.principal.identity, reason, **REVIEWS[review])
    return view.redirect(view.url("/lessons", id), f"The lesson is {words.standing(lesson)}.")


async def _lesson(view: View, id: str) -> tuple[Place, Lesson]:
    lesson = await view.desk.learning.lessons.get(id)
    return Place.of(view, lesson.partition), lesson
