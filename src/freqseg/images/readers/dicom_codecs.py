"""A pydicom decoding plugin over imagecodecs, for the transfer syntaxes that Pillow lacks.

Lossless JPEG is common in ultrasound, and pydicom's usual plugin for it is under the GPL.
"""

from typing import Any

import imagecodecs
from pydicom import uid
from pydicom.pixels import get_decoder

_JPEG_SYNTAXES = (uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1)
_JPEG_LS_SYNTAXES = (uid.JPEGLSLossless, uid.JPEGLSNearLossless)
_JPEG_2000_SYNTAXES = (uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K)

# pydicom requires this name and `is_available` in a plugin's module.
DECODER_DEPENDENCIES = dict.fromkeys(
    _JPEG_SYNTAXES + _JPEG_LS_SYNTAXES + _JPEG_2000_SYNTAXES, ("imagecodecs",)
)


def is_available(transfer_syntax: str) -> bool:
    return transfer_syntax in DECODER_DEPENDENCIES


def register_decoders() -> None:
    for transfer_syntax in DECODER_DEPENDENCIES:
        get_decoder(transfer_syntax).add_plugin("freqseg", (__name__, "decode_frame"))


def decode_frame(encoded_frame: bytes, runner: Any) -> bytes:
    # The fixed buffer rejects a codestream that is larger than its DICOM header declares.
    buffer: Any = bytearray(2 * runner.rows * runner.columns * runner.samples_per_pixel)
    if runner.transfer_syntax in _JPEG_LS_SYNTAXES:
        frame = imagecodecs.jpegls_decode(encoded_frame, out=buffer)
    elif runner.transfer_syntax in _JPEG_2000_SYNTAXES:
        frame = imagecodecs.jpeg2k_decode(encoded_frame, out=buffer)
    elif runner.samples_per_pixel == 3:
        # Equal colour spaces leave the samples as stored, for pydicom to convert.
        frame = imagecodecs.jpeg8_decode(
            encoded_frame, out=buffer, colorspace="RGB", outcolorspace="RGB"
        )
    else:
        frame = imagecodecs.jpeg8_decode(encoded_frame, out=buffer)
    if runner.samples_per_pixel > 1:
        runner.set_option("planar_configuration", 0)
    return frame.astype(f"<{frame.dtype.kind}{runner.bits_allocated // 8}").tobytes()
