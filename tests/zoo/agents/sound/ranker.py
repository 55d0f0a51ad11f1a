"""Asks three questions at once, and ranks them by the length of the answer."""

import asyncio

import plain

TOPICS = ("tides", "volcanoes", "migration of birds")


async def length(topic):
    return len(await asyncio.to_thread(plain.patiently, plain.say, f"Explain {topic}.")), topic


async def main():
    for size, topic in sorted(await asyncio.gather(*map(length, TOPICS)), reverse=True):
        print(size, topic, sep="\t")


asyncio.run(main())
