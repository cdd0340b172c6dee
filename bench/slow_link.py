"""`python -m bench.slow_link PORT SOCKET`: a loopback relay that delays each direction by 1 ms."""

import asyncio
import sys

DELAY_SECONDS = 0.001


async def carry(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    later = asyncio.get_running_loop().call_later
    while data := await reader.read(1 << 20):
        later(DELAY_SECONDS, writer.write, data)
    later(DELAY_SECONDS, writer.close)


async def relay(from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
    from_server, to_server = await asyncio.open_unix_connection(sys.argv[2])
    await asyncio.gather(carry(from_client, to_server), carry(from_server, to_client))


async def main() -> None:
    await (await asyncio.start_server(relay, "127.0.0.1", int(sys.argv[1]))).serve_forever()


asyncio.run(main())
