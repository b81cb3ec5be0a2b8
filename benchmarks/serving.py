"""Answers a second, latency and memory of `owencat serve --demo`, over loopback.

Answers fall due at a steady rate, each for an attempt picked at random, and latency runs from
the moment that one was due. A stall in the server or in this program therefore counts in full.
"""

import argparse
import asyncio
import gc
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import uvloop

CONNECTIONS = 200


class Client:
    """Bare HTTP on open connections, so as to leave the processor to the server."""

    def __init__(self):
        self.idle = asyncio.LifoQueue()

    async def connect(self, port):
        for _ in range(CONNECTIONS):
            self.idle.put_nowait(await asyncio.open_connection("127.0.0.1", port))

    async def post(self, path, body):
        reader, writer = connection = await self.idle.get()
        content = json.dumps(body)
        writer.write(
            f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(content)}\r\n\r\n{content}".encode()
        )
        head = await reader.readuntil(b"\r\n\r\n")
        reply = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
        self.idle.put_nowait(connection)
        if not head.startswith(b"HTTP/1.1 200"):
            raise RuntimeError(f"{head[:12]}: {reply}")
        return json.loads(reply)

    def start(self):
        return self.post("/api/tests/demo/attempts", {})


def cpu_seconds(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


async def load(port, server, args):
    client, chance, latencies = Client(), random.Random(1), []
    await client.connect(port)
    await client.start()
    began = time.perf_counter()
    waiting = await asyncio.gather(*(client.start() for _ in range(args.attempts)))
    starting = time.perf_counter() - began

    async def answer(due):
        place = chance.randrange(len(waiting))
        waiting[place], waiting[-1] = waiting[-1], waiting[place]
        state = waiting.pop()
        body = {"item": state["item"]["id"], "answer": chance.choice("ABCD")}
        after = await client.post(f"/api/attempts/{state['id']}/answers", body)
        latencies.append(time.perf_counter() - due)
        assert after["answered"] == state["answered"] + 1
        waiting.append(await client.start() if after["finished"] else after)

    processes = [server, *server.children(recursive=True)]
    gc.disable()
    began, cpu = time.perf_counter(), cpu_seconds(processes)
    async with asyncio.TaskGroup() as tasks:
        for number in range(int(args.rate * args.seconds)):
            due = began + number / args.rate
            while time.perf_counter() < due or len(waiting) < args.attempts // 2:
                await asyncio.sleep(0.001)
            tasks.create_task(answer(due))
            await asyncio.sleep(0)
    elapsed, cpu = time.perf_counter() - began, cpu_seconds(processes) - cpu
    percentiles = statistics.quantiles(latencies, n=100)
    return {
        "open_attempts": len(waiting),
        "starts_a_second": round(args.attempts / starting),
        "answers_a_second": round(len(latencies) / elapsed),
        "p50_ms": round(1000 * percentiles[49], 1),
        "p99_ms": round(1000 * percentiles[98], 1),
        "max_ms": round(1000 * max(latencies), 1),
        "server_cpu_ms_an_answer": round(1000 * cpu / len(latencies), 3),
        "server_mb": round(sum(process.memory_info().rss for process in processes) / 1e6),
        "load_average": round(os.getloadavg()[0], 1),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to the server.")
    parser.add_argument("--attempts", type=int, default=10_000, help="how many are kept open")
    parser.add_argument("--rate", type=float, default=1000, help="answers a second")
    parser.add_argument("--seconds", type=float, default=30)
    args, flags = parser.parse_known_args()
    command = [sys.executable, "-m", "owencat", "serve", "--demo", "--port", "0", *flags]
    # Beside this file, since the usual temporary folder may be in memory, where a commit is free.
    with (
        tempfile.TemporaryDirectory(dir=Path(__file__).parent) as folder,
        subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server,
    ):
        try:
            port = int(re.search(r":(\d+)/", server.stdout.readline())[1])
            job = load(port, psutil.Process(server.pid), args)
            figures = uvloop.run(asyncio.wait_for(job, 120 + 3 * args.seconds))
        finally:
            server.terminate()
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
