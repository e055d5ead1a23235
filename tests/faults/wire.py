"""The ways in which any HTTP server can fail to answer."""

import asyncio

from aiohttp import web

RUBBISH = {
    "HTML": (b"<html><body>Sign in to the proxy</body></html>", "text/html"),
    "binary": (b"\x00\xff\xfe\x80 \x00\xed\xa0\x80" * 40, None),
    "wrong JSON": (b'[null, {"a": "\\u0000 \\ud83d"}]', None),
}


def rubbish(kind, content_type):
    """Under the status 200."""
    body, own_type = RUBBISH[kind]
    return web.Response(body=body, content_type=own_type or content_type)


def drop(request):
    if request.transport:
        request.transport.abort()
    return web.Response()


async def hang(request, seconds):
    """Until the client gives up, or for `seconds`. No answer follows."""
    for _ in range(int(seconds * 4)):
        if not request.transport:
            break
        await asyncio.sleep(0.25)
    return drop(request)


async def half(request):
    response = web.StreamResponse(headers={"Content-Length": "1000", "Content-Type": "application/json"})
    if request.transport:
        await response.prepare(request)
        await response.write(b'{"ok": tr')
        request.transport.close()
    return response
