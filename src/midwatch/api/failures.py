"""Every failure as JSON, with its code and the status that fits it."""

import logging
import math

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from midwatch.api.browsers import LinkNeeded
from midwatch.api.callers import LOOP_PATH
from midwatch.api.shapes import Problem, Refusal, answer
from midwatch.errors import MidwatchError, Unavailable
from midwatch.secrets import Redactor

logger = logging.getLogger(__name__)

_CODES = {
    400: "BAD_REQUEST BAD_JSON MESSAGE_EMPTY CONVERSATION_BAD_ID CHANNEL_NOT_SERVED CONFIRMATION_NEEDED"
    " INPUT_SELECTION_INVALID ALERT_UNMAPPED MEMORY_BAD_PATH",
    401: "UNAUTHORIZED UNLINKED",
    403: "FORBIDDEN NOT_AN_APPROVER CONVERSATION_FORBIDDEN ORIGIN_FORBIDDEN",
    404: "NOT_FOUND AGENT_UNKNOWN CONVERSATION_UNKNOWN TURN_UNKNOWN APPROVAL_UNKNOWN UNDO_UNKNOWN"
    " ALERT_SOURCE_UNKNOWN",
    405: "METHOD_NOT_ALLOWED",
    409: "CONFLICT APPROVAL_CLOSED APPROVAL_EXPIRED GRANT_NOT_OFFERED NOT_A_SELECTION CALL_NOT_UNCERTAIN"
    " CALL_STILL_RUNNING IDEMPOTENCY_KEY_REUSED NOT_AN_APPROVAL INPUT_SELECTION_STALE AUTH_NO_LOGIN"
    " NOTHING_TO_RATE LEARNING_OFF",
    413: "BODY_TOO_LARGE MESSAGE_TOO_LARGE",
    415: "IMAGE_UNSUPPORTED",
    429: "RATE_LIMITED QUEUE_FULL",
}
"""The first of each stands for the status itself."""
_LOOP_CODES = {
    400: "LEARNING_BAD_NAME LESSON_BAD_VALUE LESSON_BAD_CONDITION POLICY_BAD_KEY POLICY_BAD_VALUE BAD_SIGNAL"
    " PROMOTION_SAME_ENV TOO_MANY_EVENTS TOO_MANY_LINKS NOTE_BAD NOTE_TOO_LARGE KEY_BAD_ENTITLEMENT",
    403: "NOT_ENTITLED PROPOSAL_OWN",
    404: "RUN_UNKNOWN LESSON_UNKNOWN PROPOSAL_UNKNOWN JOB_UNKNOWN KEY_UNKNOWN",
    409: "RUN_ELSEWHERE RUN_UNPLACED PROPOSAL_CLOSED LEARNING_OFF",
    501: "NOT_IMPLEMENTED",
}
_STATUS = {code: status for status, codes in (*_CODES.items(), *_LOOP_CODES.items()) for code in codes.split()}


def explain(error: Exception) -> MidwatchError:
    match error:
        case MidwatchError():
            return error
        case RequestValidationError():
            wrong = "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())
            return MidwatchError("BAD_REQUEST", f"{wrong}.", "/openapi.json describes each request.")
        case HTTPException(status_code=status):
            fix = "/openapi.json lists the routes." if status in (404, 405) else ""
            code = _CODES.get(status, f"HTTP_{status}").split()[0]
            return MidwatchError(code, f"{str(error.detail).rstrip('.')}.", fix)
        case ClientDisconnect():
            return MidwatchError("BAD_REQUEST", "The body was cut off.", "Send it again.")
    logger.error("A request failed: %r", error, exc_info=error)
    return MidwatchError("INTERNAL_ERROR", "midwatch failed to serve this request.", "Its log has the cause.")


def refusal(error: Exception, redactor: Redactor, path: str = "") -> Response:
    known = explain(error)
    status, headers = _STATUS.get(known.code, 503 if isinstance(known, Unavailable) else 500), {}
    if isinstance(error, HTTPException):
        status, headers = error.status_code, dict(error.headers or {})
    if isinstance(known, Unavailable):
        headers["Retry-After"] = str(math.ceil(known.seconds) or 5)
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    if path.startswith(LOOP_PATH):
        return answer({"error": redactor.text(str(known)), "code": known.code}, status, headers)
    url = known.url if isinstance(known, LinkNeeded) else None
    return answer(Refusal(Problem(known.code, redactor.text(str(known)), url)), status, headers)
