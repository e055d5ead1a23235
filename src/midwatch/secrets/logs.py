"""Redacts the log."""

import logging
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from midwatch.secrets.redactor import Redactor


class _RedactedRecords:
    """The one factory of log records, for however many agents are open, and in whatever order they close."""

    def __init__(self, make: Callable[..., logging.LogRecord]) -> None:
        self.make, self.redactors = make, list[Redactor]()

    def __call__(self, *args: Any, **kwargs: Any) -> logging.LogRecord:
        record = self.make(*args, **kwargs)
        try:
            message = record.getMessage()
        except (TypeError, ValueError, KeyError):  # logging would print the arguments raw, to report the format
            record.msg, record.args = (message := f"{record.msg} {record.args}"), ()
        if (clean := self._text(message)) != message:
            record.msg, record.args = clean, ()
        if record.exc_info and record.exc_info[1]:
            record.exc_text = "".join(traceback.format_exception(record.exc_info[1])).rstrip()
        if record.exc_text and (clean := self._text(record.exc_text)) != record.exc_text:
            record.exc_text, record.exc_info = clean, None
        record.stack_info = record.stack_info and self._text(record.stack_info)
        return record

    def _text(self, text: str) -> str:
        for redactor in dict.fromkeys(self.redactors):
            text = redactor.text(text)
        return text


@contextmanager
def redacting_logs(redactor: Redactor) -> Iterator[None]:
    """Redact every log record in the process, whichever library makes it and whichever handler takes it."""
    make = logging.getLogRecordFactory()
    factory = make if isinstance(make, _RedactedRecords) else _RedactedRecords(make)
    factory.redactors.append(redactor)
    logging.setLogRecordFactory(factory)
    try:
        yield
    finally:
        factory.redactors.remove(redactor)
        if not factory.redactors and logging.getLogRecordFactory() is factory:
            logging.setLogRecordFactory(factory.make)
