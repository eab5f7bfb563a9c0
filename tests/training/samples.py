"""Small tools, tasks and calls that the training tests share."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from rca.model.rows import CallRow
from rca.training.records import CorrectTool, Metadata, RejectedTool, Task, Tool, new_triplet

NOW_NS = 1_790_000_000 * 10**9


def tool(name, description, required=(), **properties):
    described = {key: {"type": "string", "description": text} for key, text in properties.items()}
    return Tool(name, description, {"type": "object", "properties": described, "required": list(required)})


def call(position, name, outcome="ok", arguments=None, trace="a" * 32, **fields):
    fields = {"query": "Where is invoice INV-7?", "time_ns": NOW_NS + position, "turn": position} | fields
    text = arguments if isinstance(arguments, str) else json.dumps(arguments or {})
    return CallRow(trace, f"k{position}", tool=name, position=position, outcome=outcome, arguments=text, **fields)


def rejected(name, category="semantic", reason=None):
    description = f"Archives finished {name} records"
    reason = reason or f"`{name}` only archives finished records, and the task needs a current one."
    return RejectedTool(name, description, {}, rejection_reason=reason, rejection_category=category)


def triplet(topic, number=0, category="semantic", source="synthetic", difficulty="easy", negatives=2):
    correct = CorrectTool(f"get_{topic}", f"Reads one {topic}", {}, json.dumps({"id": number}))
    wrong = [rejected(f"{topic}_{index}", category) for index in range(negatives)]
    return new_triplet(Task(f"Show {topic} {number}"), correct, wrong, Metadata(difficulty, source))


def bfcl_corpus(topics=("hotel", "flight", "parcel", "ticket", "rental", "permit"), tasks=3):
    """For each topic, a tool that finds, one that books and one that cancels, with tasks for the first."""
    records, answers = [], []
    for topic in topics:
        about = f"{topic} {topic}plan {topic}line {topic}desk offers"
        functions = [
            {
                "name": f"{verb}_{topic}",
                "description": f"{verb.title()} {about}.",
                "parameters": {"type": "dict", "required": [key], "properties": {key: {"type": "string"}}},
            }
            for verb, key in (("find", "city"), ("book", "city"), ("cancel", "booking_id"))
        ]
        for number, city in enumerate(("Oslo", "Lima", "Pune", "Cork", "Bonn", "Nice")[:tasks]):
            question = [[{"role": "user", "content": f"Which {topic} offers are there in {city}?"}]]
            records.append({"id": f"{topic}-{number}", "question": question, "function": functions})
            answers.append({"id": f"{topic}-{number}", "ground_truth": [{f"find_{topic}": {"city": [city]}}]})
    return records, answers


def write(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def read(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def scripted_endpoint(answer):
    """An OpenAI-compatible server. `answer(model, prompt)` gives the reply's text, or an HTTP status."""

    def complete(body):
        text = answer(body["model"], body["messages"][-1]["content"])
        reply = {"choices": [{"message": {"content": text}}], "usage": {"total_tokens": 10}}
        return text if isinstance(text, int) else 200, {}, reply

    return answering_endpoint(complete)


@contextmanager
def answering_endpoint(answer):
    """`answer(body)` gives the status, the headers and the JSON of the reply."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            requests.append(body | {"authorization": self.headers["authorization"]})
            status, headers, reply = answer(body)
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", requests
        finally:
            server.shutdown()
