"""The demo, as a terminal shows it."""

import asyncio
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING

from midwatch import app
from midwatch.agent import Agent
from midwatch.cli import card
from midwatch.cli.dialogue import Dialogue, find_keyboard
from midwatch.cli.signals import on_signal
from midwatch.cli.terminal import FAILED, INTERRUPTED, OK, Terminal
from midwatch.demo import QUESTION, scripted_model, staged
from midwatch.desk import exported
from midwatch.errors import MidwatchError
from midwatch.models import Model
from midwatch.models.choice import build_model
from midwatch.showing import spent

if TYPE_CHECKING:
    from midwatch.cli.keyboard import Keyboard


async def demo(terminal: Terminal, scripted: bool, yes: bool, console: bool | None) -> int:
    async with AsyncExitStack() as stack:
        own = None if scripted else await _own_model(terminal, stack)
        service, config = stack.enter_context(staged())
        agent = await stack.enter_async_context(app.open(config, model=own or scripted_model(), background=False))
        keyboard = None if yes else stack.enter_context(find_keyboard(terminal))
        dialogue = Dialogue(terminal, agent, keyboard, "demo")
        terminal.say(
            f"A toy checkout service is running at {service.url}, and it is broken.",
            f"Model: {own.name}, from your set-up."
            if own
            else "Model: SCRIPTED, not an AI. The tools, the gate and the service are real.",
            "",
            f"you> {QUESTION}",
            "",
        )
        reply = await dialogue.settle(partial(agent.chat, QUESTION, dialogue.conversation))
        for _ in range(config.settings.limits.steps if yes else 0):  # a model could go on asking for ever
            if not reply.pending or dialogue.interrupted:
                break
            card.show(terminal, reply.pending[0])
            terminal.note("Approved by --yes.", "yellow")
            reply = await dialogue.turn(partial(agent.approve, reply.pending[0].id))
        if reply.pending and not keyboard and not yes:
            card.show(terminal, reply.pending[0])
            terminal.say("There is no terminal to ask on, so nothing was approved. --yes runs it unattended.")
        healthy = await asyncio.to_thread(service.is_healthy)
        terminal.say("", f"The demo's own check: checkout is {'healthy' if healthy else 'still broken'}.")
        if own:
            terminal.say(f"That took {spent(dialogue.usage)}.")
        if own and not healthy:
            terminal.say("`midwatch demo --scripted` runs it without your model.")
        if (keyboard if console is None else console) and not dialogue.interrupted:
            await _show(terminal, agent, dialogue.conversation, keyboard)
        else:
            terminal.say("To see this incident in the console: `midwatch demo --console`.")

    terminal.say("Next: `midwatch init` sets it up for your own systems.")
    return INTERRUPTED if dialogue.interrupted else FAILED if reply.error or (yes and not healthy) else OK


async def _show(terminal: Terminal, agent: Agent, conversation: str, keyboard: "Keyboard | None") -> None:
    """The demo's store goes when it ends, so it stays for as long as someone looks."""
    from midwatch.cli.keyboard import Interrupted
    from midwatch.console import alone, sessions

    async with alone.serving([agent], ("127.0.0.1", 0)) as served:
        link = await sessions.link(agent.desk, served.url, to=f"/conversations/{conversation}")
        stop = None if keyboard else on_signal()  # before the link is out
        terminal.say("", "See this incident in the console, with each call and its reason:", f"  {link}", "")
        if keyboard:
            with suppress(EOFError, Interrupted):
                await keyboard.discard_typeahead()
                await keyboard.read("Press Enter to end the demo. ")
        elif stop:
            terminal.say("Ctrl-C ends the demo.")
            await stop.wait()


async def _own_model(terminal: Terminal, stack: AsyncExitStack) -> Model | None:
    try:
        stack.enter_context(exported(terminal.config))
        model = await asyncio.to_thread(build_model, terminal.config)
    except MidwatchError as error:
        if error.code == "CONFIG_MISSING":
            raise
        if error.code != "NO_MODEL":
            terminal.note(f"warning: Your model is not used. {terminal.redactor.text(str(error))}", "yellow")
        return None
    stack.push_async_callback(model.aclose)
    return model
