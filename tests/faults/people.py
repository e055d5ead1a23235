"""The people of a run, one conversation each.

What was not acknowledged they send again. After an acknowledgement they only look, so that no request of theirs
wakes a conversation that midwatch has forgotten.
"""

import asyncio
import json
import re
import time
from contextlib import asynccontextmanager, suppress
from itertools import count

import aiohttp
from support import slack_blocks
from support.slack_api import BOT, PEOPLE, TEAM

PAUSE = 0.5
_UNCERTAIN = re.compile(r'Uncertain: \S+ {"change": "(\w+)"}.*?calls resolve (\w+)')


class GaveUp(Exception):
    pass


@asynccontextmanager
async def patiently(plan, what):
    try:
        async with asyncio.timeout(plan.patience):
            yield
    except TimeoutError:
        raise GaveUp(f"gave up on {what}") from None


class HttpPerson:
    """Each request goes to any replica. Every other message asks for a stream, whose headers acknowledge it."""

    def __init__(self, plan, record, number, session, fleet):
        self._plan, self._record, self._session, self._fleet = plan, record, session, fleet
        self.conversation = f"talk-{number}"

    async def ask(self, message):
        async with patiently(self._plan, f"the reply to {message} in {self.conversation}"):
            reply = await self._say(message)
        while reply["pending"]:
            async with patiently(self._plan, f"the call {reply['pending'][0]['id']} in {self.conversation}"):
                reply = await self._decide(reply["pending"][0])

    async def leave(self):
        async with patiently(self._plan, f"leaving {self.conversation}"):
            texts = [turn["reply"]["text"] for turn in (await self._transcript())["turns"]]
            self._record.shown[self.conversation] = texts
            for change, id in set(_UNCERTAIN.findall("\n".join(texts))):
                self._record.resolved.setdefault(change, time.time())
                body = {"ran": bool(self._record.arrivals.get(change))}
                while True:
                    status, answer = await self._request("POST", f"/api/calls/{id}/resolve", body)
                    if status == 200 or (status == 409 and answer["error"]["code"] == "CALL_NOT_UNCERTAIN"):
                        break
                    await asyncio.sleep(PAUSE)

    async def _say(self, message):
        streams, location = self._plan.random("stream", message).random() < 0.5, None
        body = {"message": f"Please do {message}", "conversation": self.conversation, "stream": streams}
        while not location:
            async with self._open("POST", "/chat", body, {"Idempotency-Key": message}) as response:
                if response and (location := response.headers.get("Location")):
                    self._record.acknowledged[message] = self.conversation
                    content = await response.read()
                    if response.status == 200 and not streams:
                        return json.loads(content)
            await asyncio.sleep(0 if location else PAUSE)
        while (found := await self._request("GET", location))[0] != 200:
            await asyncio.sleep(PAUSE)
        return found[1]

    async def _decide(self, pending):
        id, change = pending["id"], pending["input"]["change"]
        if approves := self._plan.approves(change):
            self._record.approved.setdefault(change, time.time())
        undecided = True
        while True:
            if undecided:
                status, reply = await self._request("POST", f"/api/approvals/{id}/{('deny', 'approve')[approves]}")
                if status == 200:
                    return reply
            await asyncio.sleep(PAUSE)
            transcript = await self._transcript()
            reply = transcript["turns"][-1]["reply"]
            if id not in (it["id"] for it in reply["pending"]):
                return reply
            undecided = id in (it["id"] for it in transcript["pending"])

    async def _transcript(self):
        while (found := await self._request("GET", f"/api/conversations/{self.conversation}"))[0] != 200:
            await asyncio.sleep(PAUSE)
        return found[1]

    async def _request(self, method, path, body=None):
        async with self._open(method, path, body) as response:
            if response:
                return response.status, await response.json()
        return None, None

    @asynccontextmanager
    async def _open(self, method, path, body, headers=None):
        """Yields None if no answer began, and swallows the error of one that breaks off."""
        response = None
        with suppress(aiohttp.ClientError, TimeoutError):
            if url := self._fleet.any_url():
                response = await self._session.request(method, url + path, json=body, headers=headers)
        try:
            with suppress(aiohttp.ClientError, TimeoutError):
                if response and response.status == 500:
                    self._record.mishaps.append(f"{method} {path} answered 500: {await response.text()}")
                yield response
        finally:
            if response:
                response.release()


class SlackPerson:
    """Bob asks in a thread of a channel of his own, and Ann presses the buttons of each card that appears."""

    def __init__(self, plan, record, number, slack, start):
        self._plan, self._record, self._slack, self._start = plan, record, slack, start
        self._chat, self._thread = slack.add_chat(f"C{number:06}", f"talk-{number}"), None
        self._message, self._ended, self._left = None, asyncio.Event(), asyncio.Event()
        self._settled = {}
        slack.watchers[self._chat] = self._see

    @property
    def conversation(self):
        return f"slack:{self._chat}:{self._thread}"

    async def ask(self, message):
        self._message = message
        self._ended.clear()
        text = f"<@{BOT}> Please do {message}"
        posted = self._slack.add_message(self._chat, self._thread, user=PEOPLE["bob"], text=text)
        self._thread = self._thread or posted["ts"]
        payload = {"type": "event_callback", "team_id": TEAM, "event": {**posted, "channel": self._chat}}
        async with patiently(self._plan, f"the end of {message} in {self.conversation}"):
            for retry in count():
                if await self._slack.offer(payload, retry):
                    break
                await asyncio.sleep(PAUSE)
            self._record.acknowledged[message] = self.conversation
            await self._ended.wait()

    async def leave(self):
        self._left.set()

    def _see(self, post):
        text, pressable = slack_blocks.shown(post), set()
        for button in slack_blocks.of_type(post.get("blocks"), "button"):
            verb, _, id = button["value"].partition(":")
            if verb in ("approve", "ran"):
                pressable.add((verb, id))
        verb = "ran" if text.startswith("Uncertain") else "approve"
        for id, change in re.findall(r"__apply \((\w+)\).*?change\W+(\w+)", text, re.DOTALL):
            if (verb, id) not in self._settled:
                self._settled[verb, id] = asyncio.Event()
                self._start(self._press(verb, id, change, post))
            if (verb, id) not in pressable:
                self._settled[verb, id].set()
        is_draft = re.search("[…⏳✓✗]|Trying again", text)
        if not is_draft and re.search(rf"Finished {self._message}\b|[Mm]odel", text):  # each failure names it
            self._ended.set()

    async def _press(self, verb, id, change, card):
        """Until the card shows a decision."""
        settled = self._settled[verb, id]
        if verb == "ran":
            await self._left.wait()
            self._record.resolved.setdefault(change, time.time())
            action = "ran" if self._record.arrivals.get(change) else "unran"
        elif (action := "approve" if self._plan.approves(change) else "deny") == "approve":
            self._record.approved.setdefault(change, time.time())
        who, where = {"user": {"id": PEOPLE["ann"]}, "team": {"id": TEAM}}, {"channel": {"id": self._chat}}
        press = {"type": "block_actions", **who, **where, "message": card, "actions": [{"value": f"{action}:{id}"}]}
        async with patiently(self._plan, f"the card of {id} in {self.conversation}, after {action}"):
            while not settled.is_set():
                pause = 3 if await self._slack.offer(press) else PAUSE
                with suppress(TimeoutError):
                    await asyncio.wait_for(settled.wait(), pause)
