"""The port on which an attached worker's pages wait for Orthanc's script."""

import socket

from orthanc_plugin.config.access import Attached
from orthanc_plugin.errors import CannotRun


def listen_for_script(target: Attached, is_shared: bool) -> socket.socket:
    """Where Orthanc is another host or container, any of our addresses may be the one that it knows us by."""
    try:
        return socket.create_server(
            ("127.0.0.1" if target.has_local_pages else "", target.page_port), reuse_port=is_shared
        )
    except OSError as error:
        raise CannotRun(f"Port {target.page_port} cannot be used ({error.strerror}). Set orthanc.page_port.") from None
