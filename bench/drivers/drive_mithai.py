"""mithai, built as `mithai run` builds it, with a thread for each conversation that runs beside others."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from driving import drive
from mithai.adapters.base import Adapter, IncomingMessage
from mithai.cli.run_cmd import _create_engine_single
from mithai.core.config import load_config
from workload import Workload


class Silent(Adapter):
    def start(self, *args: object, **kwargs: object) -> None: ...

    def stop(self) -> None: ...

    def send(self, message: object) -> None: ...

    def request_human_approval(self, request: object, channel_id: str) -> bool:
        return False


engine, adapter = _create_engine_single(load_config("config.yaml"))["default"], Silent()
workload = Workload.given()
threads = ThreadPoolExecutor(workload.conversations + 1)


async def ask(conversation: str, text: str) -> str:
    message = IncomingMessage(text, conversation, "sam", "cli")
    if workload.at_once:
        return await asyncio.wrap_future(threads.submit(engine.handle, message, adapter))
    return engine.handle(message, adapter)


asyncio.run(drive(ask))
