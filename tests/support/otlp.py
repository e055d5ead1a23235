"""An OTLP/HTTP receiver on loopback, which decodes what it gets with OpenTelemetry's own protobuf schema."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

REQUESTS = {
    "/v1/traces": ExportTraceServiceRequest,
    "/v1/metrics": ExportMetricsServiceRequest,
    "/v1/logs": ExportLogsServiceRequest,
}


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.bodies, self.headers, self.status = f"http://127.0.0.1:{self.server_port}", [], [], 200
        self.answers = threading.Event()
        self.answers.set()

    def all(self, signal, field):
        requests = [REQUESTS[path].FromString(body) for path, body in self.bodies if path == f"/v1/{signal}"]
        kind = "spans" if signal == "traces" else signal
        resources = [it for request in requests for it in getattr(request, f"resource_{kind}")]
        return [
            it for each in resources for scope in getattr(each, f"scope_{kind}") for it in getattr(scope, field)
        ]

    @property
    def spans(self):
        return self.all("traces", "spans")

    @property
    def logs(self):
        return self.all("logs", "log_records")

    @property
    def raw(self):
        return b"".join(body for _, body in self.bodies)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        sound = self.path in REQUESTS and self.headers["Content-Type"] == "application/x-protobuf"
        if sound:
            self.server.bodies.append((self.path, body))
            self.server.headers.append(self.headers)
        self.server.answers.wait(30)
        self.send_response(self.server.status if sound else 400)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def receiving():
    with Receiver() as receiver:
        threading.Thread(target=receiver.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield receiver
        finally:
            receiver.shutdown()


def attributes(item):
    return {it.key: getattr(it.value, it.value.WhichOneof("value")) for it in item.attributes}
