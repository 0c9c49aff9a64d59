"""A main agent that hands Kraal a job over NATS, and prints what it made.

    pip install nats-py
    kraal serve --listen 127.0.0.1:4222 &
    KRAAL_TOKEN=$(kraal token create analyst) python agent.py nats://127.0.0.1:4222
"""

import asyncio
import base64
import json
import os
import sys
from typing import Any

import nats
from nats.aio.client import Client


class Kraal:
    """Calls operations as the holder of a token."""

    def __init__(self, connection: Client, caller: str) -> None:
        self.connection = connection
        self.caller = caller

    @classmethod
    async def connect(cls, url: str, token: str) -> "Kraal":
        caller = ".".join(token.split(".")[1:3])  # a token is kraal.ROLE.NAME.SECRET
        inbox = f"kraal.reply.{caller}"
        return cls(await nats.connect(url, token=token, inbox_prefix=inbox), caller)

    async def call(self, operation: str, **request: object) -> Any:
        subject = f"kraal.api.{self.caller}.{operation}"
        reply = await self.connection.request(subject, json.dumps(request).encode(), 30)
        body = json.loads(reply.data)
        if reply.headers and "Kraal-Error" in reply.headers:
            raise RuntimeError(f"{body['message']} (hint: {body['hint']})")
        return body


async def main(url: str, token: str) -> None:
    kraal = await Kraal.connect(url, token)
    job = await kraal.call(
        "job.submit",
        title="Sort some names",
        files={"names.txt": "kudu\neland\nimpala\n"},
        steps=[{"ask": "Sort them?"}, {"run": "sort names.txt > sorted.txt"}],
    )
    while job["status"] not in ("succeeded", "failed", "stopped"):
        job = await kraal.call("job.wait", id=job["id"])
        if job.get("question"):
            job = await kraal.call("job.send", id=job["id"], text="yes")
    print(job["status"])
    for artifact in job["artifacts"]:
        piece = await kraal.call("job.read", id=job["id"], path=artifact["path"])
        print(base64.b64decode(piece["data"]).decode(), end="")
    await kraal.connection.close()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], os.environ["KRAAL_TOKEN"]))
