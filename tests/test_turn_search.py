"""The indexes of turns find just what reading every turn finds."""

import asyncio
import math
import random

import pytest
from support.project import until

from midwatch.app import open_desk
from midwatch.search import phrases, turns
from midwatch.store import schema, spoken
from midwatch.store.totals import Totals

WORDS = [
    "Pod",
    "pod-7",
    "podium",
    "100%",
    "a_b",
    "Café",
    "CAFÉ",
    "İş",
    "数据库",
    "x\ny",
    "(",
    "node",
    "NodePort",
    "😀",
]


@pytest.fixture
async def store(project):
    async with open_desk(project.config) as desk:
        await say(desk.store, range(60))
        yield desk.store


async def say(store, numbers, at=lambda number: number * 100.0):
    chance, own = random.Random(1), {"agent": store.agent}
    places = [
        {**own, "id": f"c{n}", "audience": f"a{n % 2}", "cards_only": False, "created_at": 0, "updated_at": 0}
        for n in numbers
    ]
    said = [
        {
            **own,
            "conversation": f"c{n}",
            "seq": seq,
            "at": at(n) + seq,
            "asker": "",
            "status": "completed",
            "cost": 0,
        }
        | {"question": chance.choice(WORDS), "answer": " ".join(chance.sample(WORDS, 3))}
        for n in numbers
        for seq in (1, 2)
    ]
    await store.database.write(lambda it: it.execute(schema.conversations.insert(), places))
    await store.database.write(lambda it: it.execute(schema.turns.insert(), said))


async def test_a_phrase_is_found_as_the_store_finds_it_and_without_reading_every_turn(store, monkeypatch):
    monkeypatch.setattr(phrases, "TRIES", (4, 200))
    search, scan, scans = phrases.PhraseSearch(store), store.history.search, []
    monkeypatch.setattr(store.history, "search", lambda *given: scans.append(given) or scan(*given))

    async def spared():
        scans.clear()
        return await search.find("pod", 3) == await scan("pod", 3) and not scans

    await until(spared)
    await say(store, [60, 61])
    for text in (
        *WORDS,
        *(it[1:] for it in WORDS if it[1:]),
        "d p",
        "fé",
        "iş",
        "%",
        "_",
        "\n",
        "absent",
        "POD NODE",
    ):
        for limit in (3, 500):
            assert await search.find(text, limit) == await scan(text, limit), text
    assert not scans
    await say(store, [62, 63], at=lambda number: -number * 100.0)  # as an import does
    assert await search.find("o", 500) == await scan("o", 500)
    await until(spared)


async def test_the_count_of_questions_follows_new_imported_and_deleted_turns(store):
    totals = Totals(store)
    counts = [await totals.questions()]
    for number, at in ((60, 10**6), (61, -5)):
        await say(store, [number], lambda _, at=at: at)
        counts.append(await totals.questions())
    await store.database.change(schema.turns.delete().filter_by(seq=1))
    assert [*counts, await totals.questions(), await totals.questions()] == [120, 122, 124, 62, 62]


async def test_a_wide_prefix_finds_what_the_index_would(store, monkeypatch):
    monkeypatch.setattr(turns, "SAMPLE", 1)
    search, having, read = turns.TurnSearch(store), turns._having, []
    monkeypatch.setattr(turns, "_having", lambda *given: read.append(given) or having(*given))

    async def whole():
        return (await search.find("pod", None, 1)).whole

    await until(whole)
    asked = [
        (text, audience, limit)
        for text in ("pod", "nod cafe", "pod c17", "podi nod")
        for audience in (None, "a1")
        for limit in (1, 5, 50)
    ]
    usual = [await search.find(*it) for it in asked]
    assert not read and any(it.more for it in usual)
    monkeypatch.setattr(turns, "WIDE", 1)
    assert [await search.find(*it) for it in asked] == usual and read


async def test_short_reads_give_each_turn_once_though_many_have_one_time(store, monkeypatch):
    monkeypatch.setattr(spoken, "BATCH", 7)
    await say(store, range(60, 80), at=lambda _: 10**6)
    read = await asyncio.to_thread(
        lambda: [(it.conversation, it.seq) for it in spoken.Spoken(store).each(-math.inf)]
    )
    assert read == [(f"c{n}", seq) for n in range(60) for seq in (1, 2)] + [
        (f"c{n}", seq) for seq in (1, 2) for n in range(60, 80)
    ]


async def test_a_failure_of_indexing_does_not_fail_a_later_search(store, monkeypatch, caplog):
    search = phrases.PhraseSearch(store)

    async def logged():
        assert await search.find("pod", 3) == await store.history.search("pod", 3)
        return "could not be indexed" in caplog.text

    monkeypatch.setattr(spoken.Spoken, "each", lambda *_: 1 / 0)
    await until(logged)
