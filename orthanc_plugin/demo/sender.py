"""C-STORE, as a device on this host would do it."""

from collections.abc import Sequence

from pydicom import Dataset
from pynetdicom import AE

from dicom_io.header import text
from dicom_io.read.limits import Unreadable
from orthanc_plugin.config.access import LOCAL_SENDER, Server


def send(datasets: Sequence[Dataset], port: int) -> None:
    """Each goes in its own transfer syntax. Raises `Unreadable` if one is not stored."""
    kinds = {(text(dataset, "SOPClassUID"), text(dataset.file_meta, "TransferSyntaxUID")) for dataset in datasets}
    if not all(all(kind) for kind in kinds):
        raise Unreadable("The file states no SOP class or no transfer syntax, so it cannot be sent.")
    sender = AE(LOCAL_SENDER.aet)
    try:
        for sop_class, syntax in kinds:
            sender.add_requested_context(sop_class, syntax)
        association = sender.associate("127.0.0.1", port, ae_title=Server().aet)
        try:
            statuses = [association.send_c_store(dataset).get("Status") for dataset in datasets]
        finally:
            association.release()
    except (AttributeError, RuntimeError, ValueError) as error:
        raise Unreadable(f"Orthanc did not accept the file. {error}") from error
    if any(status != 0 for status in statuses):
        raise Unreadable("Orthanc did not store the file: it is damaged or incomplete.")
