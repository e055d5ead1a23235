"""A process that is killed around one of its commits: `python crashing.py CONFIG COMMIT before|after`.

It asks for a restart and approves it, with a scripted model.
"""

import asyncio
import itertools
import os
import signal
import sys
from concurrent.futures import Future

import midwatch
from midwatch.store.database import Writer
from midwatch.testing import ScriptedModel, call


def answer(request):
    """Depends on the history alone, as a process that has just started must."""
    match [result.name for result in request.messages[-1].results]:
        case []:
            return call("ops__status", service="checkout")
        case ["ops__status"]:
            return call("ops__restart", service="checkout")
    return f"The restart ended with: {request.messages[-1].results[0].text}"


def die_at(number, moment):
    commit, commits = Writer._commit, itertools.count(1)

    def dying(self, batch):
        fatal = next(commits) == number
        if fatal and moment == "after":
            batch = [job._replace(future=Future()) for job in batch]  # stored, and nobody is told
        again = commit(self, batch) if not fatal or moment == "after" else []
        if fatal:
            os.kill(os.getpid(), signal.SIGKILL)
        return again

    Writer._commit = dying


async def main(config):
    async with midwatch.open(config, model=ScriptedModel(then=answer, thinks=True), background=False) as agent:
        reply = await agent.chat("fix checkout", "c", key="only-once")
        await agent.approve(reply.pending[0].id, by="sam")


if __name__ == "__main__":
    die_at(int(sys.argv[2]), sys.argv[3])
    asyncio.run(main(sys.argv[1]))
