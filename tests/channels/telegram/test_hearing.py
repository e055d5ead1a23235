"""Who is heard on Telegram, and what reaches the model."""

import base64
import logging

import pytest
from support.blocking import nothing_blocks
from support.bot_api import ANN, BOB, BOT, CY, FORUM, GROUP, PEOPLE, SUPERGROUP
from support.manual import quoted, shows
from support.project import told, until

from midwatch.messages import Image
from midwatch.testing import ScriptedModel, call

JPEG = b"\xff\xd8\xff\xe0 a graph"
NEW = -1001000000009


def echo(request):
    return f"Heard: {request.messages[-1].parts[-1].text}"


def heard(model):
    return [request.messages[-1].parts[-1].text for request in model.requests]


def images(request):
    parts = request.messages[-1].parts
    return [(part.media_type, base64.b64decode(part.base64)) for part in parts if isinstance(part, Image)]


@pytest.fixture
def last_word(api, telegram):
    """A chat's messages are taken in order, so all before this one have been dealt with once it is answered."""

    async def say(chat):
        api.write(chat, "/ask over")
        await telegram.shown(f"telegram:{chat}", "Heard: over")

    return say


async def test_an_empty_list_serves_nobody_and_the_log_names_the_id(bot, api, caplog):
    model = ScriptedModel()
    async with bot(model, allowed_chat_ids=[]):
        for chat in (BOB, BOB, SUPERGROUP):
            api.write(chat, "/ask restart checkout")
        await until(lambda: all(f"add {id} to" in caplog.text for id in (BOB, SUPERGROUP)))
    assert "allowed_chat_ids is empty" in caplog.text
    shows(quoted("telegram.md", "is not served").replace("Ann", "…"), caplog.text)
    assert caplog.text.count(f"add {BOB} to adapter.telegram.allowed_chat_ids") == 1
    assert model.requests == [] and api.called("sendMessage") == []


async def test_each_chat_and_topic_is_a_conversation_and_a_chain_of_replies_is_not(bot, api, telegram):
    topic, model = api.open_topic(), ScriptedModel(then=lambda request: f"Turn {len(request.messages) // 2 + 1}")
    async with bot(model):
        for address in (f"{BOB}", f"{GROUP}", f"{SUPERGROUP}", f"{FORUM}", f"{FORUM}:{topic}"):
            await telegram.shown(await telegram.say("hello", thread=f"telegram:{address}"), "Turn 1")
        [answer] = api.posts(SUPERGROUP)
        api.write(SUPERGROUP, "and now?", reply_to_message=answer, message_thread_id=answer["message_id"])
        await telegram.shown(f"telegram:{SUPERGROUP}", "Turn 2")


async def test_in_a_group_it_answers_what_is_meant_for_it(bot, api, last_word):
    model = ScriptedModel(then=echo)
    ignored = ["lunch?", "@midwatch_bot2 hi", "x@midwatch_bot", "/ask@other_bot hi", "/roll", "/var/log is full"]
    meant = {
        "@Midwatch_Bot: one": "one",
        "two 😀 @midwatch_bot": "two 😀",
        "can @midwatch_bot see?": "can @midwatch_bot see?",
        "/ask@midwatch_bot four\nlines": "four\nlines",
        "/status@midwatch_bot db": "/status db",
    }
    async with bot(model):
        for text in (*ignored, *meant):
            api.write(SUPERGROUP, text)
        await last_word(SUPERGROUP)
    assert heard(model) == [*meant.values(), "over"]


async def test_in_a_topic_that_the_bot_opened_not_all_is_a_reply_to_it(bot, api, last_word):
    topic, model = api.open_topic(by=BOT), ScriptedModel(then=echo)
    async with bot(model):
        api.write(FORUM, "lunch?", topic=topic)
        await last_word(FORUM)
    assert heard(model) == ["over"]


async def test_respond_all_answers_people_and_nothing_else(bot, api, last_word):
    model = ScriptedModel(then=echo)
    async with bot(model, respond="all"):
        api.write(SUPERGROUP, "is the db up?")
        api.write(SUPERGROUP, new_chat_members=[PEOPLE["cy"]])
        api.write(SUPERGROUP, sticker={"file_id": "s"})
        api.write(SUPERGROUP, "@midwatch_bot hi", {"id": 5, "is_bot": True, "first_name": "Other"})
        api.write(SUPERGROUP, "news", {"id": 777000, "first_name": "Telegram"}, sender_chat={"id": -1005})
        await last_word(SUPERGROUP)
    assert heard(model) == ["is the db up?", "over"] and len(api.posts(SUPERGROUP)) == 2


async def test_start_tells_the_ids_and_asks_no_model(bot, api, telegram):
    async with bot(ScriptedModel()):
        api.write(SUPERGROUP, "/start@midwatch_bot")
        help = await telegram.shown(f"telegram:{SUPERGROUP}", f"you are telegram:{BOB}")
    assert f"This chat is telegram:{SUPERGROUP}" in help.text


async def test_the_message_replied_to_is_context_with_its_photo_and_links(bot, api, telegram):
    model, link = ScriptedModel("Disk."), {"type": "text_link", "offset": 0, "length": 4, "url": "https://g.test/d"}
    async with bot(model):
        alert = api.write(GROUP, "Disk at 97%", "ann", photo=api.photo(JPEG), caption_entities=[link])
        api.write(GROUP, "@midwatch_bot", reply_to_message=alert, quote={"text": "97%", "position": 8})
        await telegram.shown(f"telegram:{GROUP}", "Disk.")
    [request] = model.requests
    assert all(words in told(request) for words in ("from Ann", "Disk at 97%", "https://g.test/d", "It quotes"))
    assert images(request) == [("image/jpeg", JPEG)]


async def test_a_reply_to_a_post_of_another_conversation_quotes_it(bot, api, telegram):
    model = ScriptedModel("Because.")
    async with bot(model):
        report = api.write(GROUP, "Nightly: 3 pods restarted", BOT)
        api.write(GROUP, "why?", reply_to_message=report)
        await telegram.shown(f"telegram:{GROUP}", "Because.")
    assert "Nightly: 3 pods restarted" in told(model.requests[0])


async def test_an_album_that_trickles_in_is_one_message(bot, api, telegram):
    model, parts = ScriptedModel("Three graphs."), list(enumerate([None, "@midwatch_bot compare", None]))
    get_updates = api._getUpdates

    def one_part_a_poll(**parameters):
        if parts:
            number, caption = parts.pop(0)
            api.write(GROUP, caption, photo=api.photo(JPEG + bytes([number])), media_group_id="a")
        return get_updates(**parameters)

    api._getUpdates = one_part_a_poll
    async with bot(model):
        await telegram.shown(f"telegram:{GROUP}", "Three graphs.")
    assert heard(model) == ["compare"] and [data[-1] for _, data in images(model.requests[0])] == [0, 1, 2]


async def test_an_album_is_not_cut_by_the_end_of_a_backlog_s_page(bot, api, telegram):
    for _ in range(98):
        api.write(GROUP, "chatter")
    for caption in ("/ask compare", None, None, None):
        api.write(GROUP, caption, photo=api.photo(JPEG), media_group_id="a")
    model = ScriptedModel("Four graphs.")
    async with bot(model):
        await telegram.shown(f"telegram:{GROUP}", "Four graphs.")
    assert len(images(model.requests[0])) == 4


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_a_text_file_is_an_attachment(bot, api, telegram, encoding):
    model = ScriptedModel("Out of memory.")
    async with bot(model):
        api.write(BOB, "why?", document=api.upload("café: OOMKilled\n".encode(encoding), "app.log"))
        await telegram.shown(f"telegram:{BOB}", "Out of memory.")
    assert "café: OOMKilled" in told(model.requests[0]) and "app.log" in told(model.requests[0])


async def test_what_cannot_be_read_is_named_and_the_rest_is_answered(bot, api, telegram, last_word):
    model, gone = ScriptedModel(then=echo), api.upload(b"x", "gone.txt")
    del api.files[gone["file_id"]]
    async with bot(model):
        api.write(BOB, voice={"file_id": "v"})
        api.write(BOB, document=api.upload(b"\x1f\x8b\0\0", "logs.gz"))
        api.write(BOB, document=api.upload(JPEG + bytes(6 << 20), "big.jpg"))
        api.write(BOB, document=gone)
        api.write(BOB, "read this", document=api.upload(b"x", "huge.log", size=21_000_000))
        await last_word(BOB)
    reasons = [
        "voice",
        "logs.gz. It is neither",
        "Send it as a photo",
        "gone.txt",
        "huge.log. Telegram gives bots no",
    ]
    assert all(reason in post["text"] for reason, post in zip(reasons, api.posts(BOB)[:5], strict=True))
    assert heard(model) == ["read this", "over"] and "huge.log" in told(model.requests[0])
    assert len(api.called("getFile")) == 3


async def test_a_download_waits_out_an_outage(bot, api, telegram):
    model, api.failures["getFile"] = ScriptedModel("A graph."), ["outage"]
    async with bot(model):
        api.write(BOB, photo=api.photo(JPEG))
        await telegram.shown(f"telegram:{BOB}", "A graph.")
    assert images(model.requests[0]) == [("image/jpeg", JPEG)]


async def test_an_update_of_an_unknown_shape_holds_up_nothing(bot, api, last_word, caplog):
    async with bot(ScriptedModel(then=echo)):
        api.deliver(something_new={"id": 1})
        api.write(BOB, "hello", photo="not a list")
        await last_word(BOB)
    assert "could not be served" in caplog.text


async def test_it_shows_that_it_is_typing_in_the_topic(project, bot, api, telegram):
    async with bot(ScriptedModel(call("ops__status", service="slow"), "Up.")):
        thread = await telegram.say("is it up?")
        [action, *_] = await until(lambda: api.called("sendChatAction"))
        project.release()
    assert f"telegram:{action['chat_id']}:{action['message_thread_id']}" == thread and action["action"] == "typing"


@pytest.mark.parametrize("tell", [True, False], ids=["while it runs", "while it is down"])
async def test_a_group_that_becomes_a_supergroup_keeps_its_conversation(project, bot, api, telegram, tell, caplog):
    caplog.set_level(logging.INFO, "midwatch")
    model = ScriptedModel(call("ops__restart", service="checkout"), "Restarted.")
    async with bot(model) as agent:
        await telegram.card(await telegram.say("restart checkout", thread=f"telegram:{GROUP}"))
        [row] = await agent.desk.approvals()
        if tell:
            api.upgrade(GROUP, NEW)
            await until(lambda: f"has become the supergroup {NEW}" in caplog.text)
    api.upgrade(GROUP, NEW, tell=False)
    async with bot(model):
        api.write(NEW, f"/approve {row.wait.id}", "ann")
        await telegram.shown(f"telegram:{NEW}", "Restarted.")
    assert project.ran == ["restart checkout"] and "is not served" not in caplog.text


async def test_another_supergroup_is_not_taken_for_the_one_that_a_group_became(bot, api, caplog):
    api.upgrade(GROUP, NEW, tell=False)
    async with bot(model := ScriptedModel(), allowed_chat_ids=[GROUP]):
        api.write(SUPERGROUP, "/ask hello", migrate_from_chat_id=-4999)
        await until(lambda: f"add {SUPERGROUP} to" in caplog.text)
    assert model.requests == []


async def test_nothing_blocks_the_event_loop(bot, api, telegram):
    async with bot(ScriptedModel(then=echo)):
        await telegram.shown(await telegram.say("warm up"), "Heard")
        with nothing_blocks():
            api.write(ANN, "look", "ann", photo=api.photo(JPEG))
            api.write(CY, "let me in", "cy")
            await telegram.shown(f"telegram:{ANN}", "Heard: look")
