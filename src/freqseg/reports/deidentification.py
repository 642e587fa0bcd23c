"""Hiding identifiers in a report, as an export does."""

from collections.abc import Sequence
from dataclasses import replace

from freqseg.evaluation import ProtocolResult
from freqseg.reports.study_measurements import VerifiedCase
from freqseg.study import (
    Case,
    IdentifierDetector,
    PrivacySettings,
    Study,
    get_case_pseudonym,
    redact_regions,
)


class Deidentifier:
    """Applies an export's pseudonyms and redaction to a report."""

    def __init__(self, study: Study, all_cases: Sequence[Case]) -> None:
        self._detector, self._secret = IdentifierDetector(all_cases), study.settings.secret
        self._privacy = PrivacySettings.from_study(study)
        self._pseudonyms: set[str] = set()
        self._withheld_image_count = 0

    def is_identifying(self, name: str) -> bool:
        return self._privacy.pseudonyms or self._detector.is_identifying(name)

    def deidentify_case(self, verified_case: VerifiedCase) -> None:
        case, measurements = verified_case.case, verified_case.measurements
        if self._privacy.pseudonyms or self._detector.needs_pseudonym(case, measurements.name):
            measurements.name = get_case_pseudonym(self._secret, case.id)
            measurements.error = measurements.error.replace(measurements.path.name, "The image")
            self._pseudonyms.add(measurements.name)
        if verified_case.pixels is not None:
            verified_case.pixels = redact_regions(verified_case.pixels, self._privacy.blanks)
            if self._privacy.exposes_burned_in_text(case):
                verified_case.pixels = None
                self._withheld_image_count += 1

    def deidentify_result(self, result: ProtocolResult) -> ProtocolResult:
        """An exam is named after its files, its directory or its group."""
        first_frame = result.frames[0]
        names = [frame.name for frame in result.frames if frame.name in self._pseudonyms]
        if names or result.name == first_frame.group or self.is_identifying(result.name):
            return replace(result, name=(names or [first_frame.name])[0])
        return result

    def list_messages(self) -> list[str]:
        messages = []
        if count := len(self._pseudonyms):
            messages.append(f"Pseudonyms replace {count} names. The study's key reverses them.")
        if count := self._withheld_image_count:
            messages.append(f"{count} images declare burnt-in text and are not shown unredacted.")
        return messages
