"""TLS in front of Orthanc's HTTP port. Its own HTTPS crashes at the first request in Debian 12's build."""

import asyncio
import contextlib
import socket
import ssl
import threading
from asyncio import StreamReader, StreamWriter

from orthanc_plugin.config import Settings

CHUNK_BYTES = 2**18


def serve_https(settings: Settings, plain_port: int) -> None:
    """Orthanc takes all that comes this way for local, so only the address that we bind keeps others out."""
    assert settings.tls.certificate
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(settings.tls.certificate, settings.tls.key)
    listener = socket.create_server(("" if settings.server.remote_http else "127.0.0.1", settings.server.http_port))

    async def relay(from_client: StreamReader, to_client: StreamWriter) -> None:
        with contextlib.suppress(OSError), contextlib.closing(to_client):
            from_orthanc, to_orthanc = await asyncio.open_connection("127.0.0.1", plain_port, limit=CHUNK_BYTES)
            await asyncio.gather(copy(from_client, to_orthanc), copy(from_orthanc, to_client))

    async def serve() -> None:
        await (await asyncio.start_server(relay, sock=listener, ssl=context, limit=CHUNK_BYTES)).serve_forever()

    threading.Thread(target=asyncio.run, args=(serve(),), name="https", daemon=True).start()


async def copy(reader: StreamReader, writer: StreamWriter) -> None:
    with contextlib.suppress(OSError), contextlib.closing(writer):
        while chunk := await reader.read(CHUNK_BYTES):
            writer.write(chunk)
            await writer.drain()
