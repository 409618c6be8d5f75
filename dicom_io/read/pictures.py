"""Ordinary picture files as DICOM, so that they take the same way as any other image."""

import hashlib
import re
import warnings
from pathlib import Path

import cv2
import numpy as np
from highdicom.sr import CodedConcept
from PIL import Image, ImageOps, ImageSequence
from pydicom import Dataset, FileMetaDataset, uid

from dicom_io import codes
from dicom_io.header import item
from dicom_io.read.limits import SIDE_PX, Unreadable, require_size
from dicom_io.read.pixels import to_8_bits
from dicom_io.read.recognise import TOMOGRAPHY
from dicom_io.write.origin import derived_uid
from pipelines.imaging.arrays import Array
from pipelines.model.scan import Kind

SUFFIXES = {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp"}
FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP")
SIGNATURE = re.compile(rb"\xff\xd8\xff|\x89PNG|II[*+]\0|MM\0[*+]|RIFF....WEBP", re.DOTALL)
MOST_BYTES = 2 * SIDE_PX[1] ** 2  # WebP's reader takes in the whole file to give its size.


def read_picture(path: Path, kind: Kind) -> Dataset:
    """The pages of a TIFF are the B-scans of a volume."""
    with open(path, "rb") as file:
        if not file.read(2).startswith((b"II", b"MM")) and path.stat().st_size > MOST_BYTES:
            raise Unreadable(f"The picture's file has over {MOST_BYTES:,} bytes. Export it again, or as TIFF.")
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),  # Our limit is above it.
            Image.open(path, formats=FORMATS) as picture,
        ):
            size, is_tiff = picture.size, picture.format == "TIFF"
            require_size(getattr(picture, "n_frames", 1) if is_tiff else 1, picture.height, picture.width)
            pages = ImageSequence.Iterator(picture) if is_tiff else [picture]
            if picture.mode == "RGB" and ";16" in str(picture.tile[:1]):  # Pillow would keep only the top 8 bits.
                frames = deep_colour(path)
            else:
                frames = np.stack([pixels_of(page) for page in pages if page.size == size])  # The rest are thumbnails.
    except Unreadable:
        raise
    except Image.DecompressionBombError as error:
        raise Unreadable(f"The picture is too large; a side may have {SIDE_PX[1]:,} pixels.") from error
    except Exception as error:  # Each format's reader raises its own kind of error.
        raise Unreadable("The picture is damaged or cut short. Export it again.") from error
    if frames.dtype.kind == "f":
        frames = (np.nan_to_num(frames) * 255 / (np.nanmax(frames) or 1)).clip(0, 255).astype(np.uint8)
    return as_dicom(frames if frames.dtype == np.uint8 else to_8_bits(frames, 16), kind, path.name)


def deep_colour(path: Path) -> Array:
    _, pages = cv2.imdecodemulti(np.fromfile(path, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR)
    return np.stack([page[..., ::-1] for page in pages if page.shape == pages[0].shape])


def pixels_of(page: Image.Image) -> Array:
    upright = ImageOps.exif_transpose(page)
    if upright.has_transparency_data:
        upright = Image.alpha_composite(Image.new("RGBA", upright.size, "black"), upright.convert("RGBA"))
    return np.array(upright if upright.mode in ("L", "F") or upright.mode.startswith("I") else upright.convert("RGB"))


def as_dicom(frames: Array, kind: Kind, description: str) -> Dataset:
    """Makes an instance in a study of its own, with no eye and no geometry, since a picture states neither."""
    identity = hashlib.sha256(frames.tobytes()).hexdigest(), frames.shape, str(kind), description
    device = {Kind.FUNDUS: codes.FUNDUS_CAMERA, Kind.OCT: codes.OCT_SCANNER, Kind.UWF: codes.SLO}[kind]
    colour = frames.ndim == 4
    description = description.encode(errors="replace").decode().replace("\\", "/")[:64]
    dataset = item(
        SpecificCharacterSet="ISO_IR 192",
        SOPClassUID=TOMOGRAPHY if kind is Kind.OCT else uid.OphthalmicPhotography8BitImageStorage,
        SOPInstanceUID=derived_uid(identity, "instance"),
        SeriesInstanceUID=derived_uid(identity, "series"),
        StudyInstanceUID=derived_uid(identity, "study"),
        Modality="OPT" if kind is Kind.OCT else "OP",
        ImageType=["DERIVED", "PRIMARY", *(["", "COLOR", "UWF"] if kind is Kind.UWF else [])],
        PatientName="Picture^File",
        PatientID=identity[0][:12],
        StudyDescription=description,
        SeriesDescription=f"{kind} picture",
        SeriesNumber=1,
        InstanceNumber=1,
        AcquisitionDeviceTypeCodeSequence=[CodedConcept.from_code(device)],
        NumberOfFrames=frames.shape[0],
        Rows=frames.shape[1],
        Columns=frames.shape[2],
        SamplesPerPixel=3 if colour else 1,
        PhotometricInterpretation="RGB" if colour else "MONOCHROME2",
        BitsAllocated=8,
        BitsStored=8,
        HighBit=7,
        PixelRepresentation=0,
    )
    if colour:
        dataset.PlanarConfiguration = 0
    dataset.add_new("PixelData", "OB", frames.tobytes() + b"\0" * (frames.size % 2))
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return dataset
