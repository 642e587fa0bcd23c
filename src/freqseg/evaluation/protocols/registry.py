"""The measurement protocols, by the name that `--protocol` takes."""

from collections.abc import Sequence

from freqseg.errors import FreqsegError
from freqseg.evaluation.protocols.base import MeasurementProtocol
from freqseg.evaluation.protocols.echo import EchoProtocol, find_cavity_class
from freqseg.evaluation.protocols.fetal_head import FetalHeadProtocol, find_head_class
from freqseg.evaluation.protocols.lesion import LesionProtocol

PROTOCOLS: dict[str, MeasurementProtocol] = {
    protocol.name: protocol for protocol in (FetalHeadProtocol(), EchoProtocol(), LesionProtocol())
}


def get_protocol(name: str) -> MeasurementProtocol:
    if name not in PROTOCOLS:
        raise FreqsegError(f"{name}: no such protocol; choose from {', '.join(PROTOCOLS)}")
    return PROTOCOLS[name]


def suggest_protocol(class_names: Sequence[str]) -> str:
    """Return the name of the protocol for the classes of a model card or a study."""
    if find_cavity_class(class_names):
        return EchoProtocol.name
    return FetalHeadProtocol.name if find_head_class(class_names) else LesionProtocol.name
