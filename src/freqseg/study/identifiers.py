"""Detection of patient identifiers in file names."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.images import DICOM_EXTENSIONS, get_image_extension, is_dicom_file
from freqseg.study.records import Case

_YEAR, _MONTH, _DAY = r"(?:19|20)\d\d", r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_SHORT_DAY = r"(?:0?[1-9]|[12]\d|3[01])"
_MONTH_NAME = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_SEPARATOR = r"[-_. /]"
_DATE_PATTERN = re.compile(
    r"(?<!\d)(?:"
    + "|".join(
        [
            # Optionally followed by the time: HHMM, HHMMSS, or HHMMSS with fractional seconds.
            rf"(?:{_YEAR}{_MONTH}{_DAY}|{_DAY}{_MONTH}{_YEAR}|{_MONTH}{_DAY}{_YEAR})(?:\d{{4,12}})?",
            rf"{_YEAR}{_SEPARATOR}{_SHORT_DAY}{_SEPARATOR}{_SHORT_DAY}",
            rf"{_SHORT_DAY}{_SEPARATOR}{_SHORT_DAY}{_SEPARATOR}{_YEAR}",
            rf"{_DAY}[-.]{_DAY}[-.]\d\d",
            rf"{_SHORT_DAY}{_SEPARATOR}*{_MONTH_NAME}{_SEPARATOR}*{_YEAR}",
            rf"{_YEAR}{_SEPARATOR}*{_MONTH_NAME}{_SEPARATOR}*{_SHORT_DAY}",
            rf"{_MONTH_NAME}{_SEPARATOR}*{_SHORT_DAY},?{_SEPARATOR}+{_YEAR}",
        ]
    )
    + r")(?!\d)",
    re.IGNORECASE,
)
_UMLAUT_SPELLINGS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
_MIN_NAME_LENGTH = 2
_MIN_ID_LENGTH = 3
_MAX_JOINED_TOKEN_COUNT = 6


class IdentifierDetector:
    """Finds names that contain a date, or the patient name or id of a DICOM file in a study."""

    def __init__(self, cases: Sequence[Case]) -> None:
        """`cases` are all cases of the study."""
        paths = {case.location.path for case in cases}
        self._dicom_paths = set(filter(is_dicom_source, paths))

    def is_dicom(self, case: Case) -> bool:
        return case.location.path in self._dicom_paths

    def needs_pseudonym(self, case: Case, name: str) -> bool:
        """Whether `case` must not appear under `name`.

        That holds for every DICOM file: its header may have been anonymized and its name not.
        """
        return self.is_dicom(case) or self.is_identifying(name)

    def is_identifying(self, name: str) -> bool:
        if _DATE_PATTERN.search(name):
            return True
        return bool(self._dicom_paths) and not self._patient_keys.isdisjoint(_iter_name_keys(name))

    @cached_property
    def _patient_keys(self) -> set[str]:
        """Each name component and id of the study's DICOM patients, normalized."""
        import pydicom

        names, ids = set(), set()
        for path in self._dicom_paths:
            with suppress(FreqsegError), wrap_errors(path, "not readable"):
                tags = ["PatientName", "PatientID"]
                header = pydicom.dcmread(path, specific_tags=tags, force=True)
                names.add(str(header.get("PatientName") or "").casefold())
                ids.add("".join(_split_tokens(str(header.get("PatientID") or ""))))
        names |= {name.translate(_UMLAUT_SPELLINGS) for name in names}
        components = {token for name in names for token in _split_tokens(name) if token.isalpha()}
        keys = {token for token in components if len(token) >= _MIN_NAME_LENGTH}
        for name in names:  # "doejane" and "janedoe" have no token boundary.
            tokens = _split_tokens(name)[:2]
            keys |= {"".join(tokens), "".join(reversed(tokens))} if len(tokens) == 2 else set()
        return keys | {patient_id for patient_id in ids if len(patient_id) >= _MIN_ID_LENGTH}


def is_dicom_source(path: Path) -> bool:
    """Whether `path` is DICOM. Of the supported formats, only DICOM may lack an extension."""
    extension = get_image_extension(path)
    if extension in DICOM_EXTENSIONS or is_dicom_file(path):
        return True
    return not extension and not path.exists()


def _split_tokens(text: str) -> list[str]:
    """Split `text` into lower-case runs of letters or digits, without accents."""
    decomposed = unicodedata.normalize("NFKD", text)
    text = "".join(character for character in decomposed if not unicodedata.combining(character))
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold())


def _iter_name_keys(name: str) -> Iterator[str]:
    """Yield each token of `name` and each run of adjacent tokens, as in the id "MRN-12-34"."""
    tokens = _split_tokens(name)
    for start in range(len(tokens)):
        for length in range(1, _MAX_JOINED_TOKEN_COUNT + 1):
            yield "".join(tokens[start : start + length])
