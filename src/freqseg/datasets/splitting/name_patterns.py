"""Extracting groups from file names with a pattern, such as "{group}_*" for smith_03.png."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from freqseg.errors import FreqsegError
from freqseg.images import get_image_stem, normalize_name

GROUP_PATTERN_HELP = (
    "{group} marks the patient, video or slide in a file name, and {group:3} three characters "
    "of it. * matches any text, ? one character and / the end of a directory name."
)
_GROUP_PLACEHOLDER = re.compile(r"\{group(?::([1-9]\d?))?\}")
# Each star multiplies the backtracking time for a name that does not match.
_MAX_STAR_COUNT = 4


@lru_cache(maxsize=8)
def compile_group_pattern(pattern: str) -> re.Pattern[str]:
    """Return a regular expression for `pattern` whose first capture is the group."""
    parts = _GROUP_PLACEHOLDER.split(normalize_name(pattern).replace("\\", "/"))
    if len(parts) != 3:
        raise FreqsegError(f"{pattern}: a pattern must contain {{group}} once, as in {{group}}_*")
    if pattern.count("*") > _MAX_STAR_COUNT:
        raise FreqsegError(f"{pattern}: a pattern may contain at most {_MAX_STAR_COUNT} stars")
    prefix, length, suffix = parts
    capture = f"[^/]{{{length}}}" if length else "[^/]+?"
    return re.compile(f"{_translate_wildcards(prefix)}({capture}){_translate_wildcards(suffix)}")


def _translate_wildcards(text: str) -> str:
    return re.escape(text).replace(r"\*", "[^/]*?").replace(r"\?", "[^/]")


def match_group_pattern(pattern: str, path: Path) -> str | None:
    """Return the group of `path`, or None if it does not match. The extension is optional."""
    expression = compile_group_pattern(pattern)
    depth = pattern.replace("\\", "/").count("/")
    directory_names = path.parts[-1 - depth : -1]
    for name in (get_image_stem(path), path.name):
        if match := expression.fullmatch(normalize_name("/".join([*directory_names, name]))):
            return match[1]
    return None


def preview_group_pattern(
    pattern: str, paths: Sequence[Path], max_group_count: int = 4
) -> list[str]:
    """Return lines that show the match count, the largest groups and the unmatched files."""
    names_by_group = defaultdict(list)
    for path in dict.fromkeys(paths):
        names_by_group[match_group_pattern(pattern, path)].append(path.name)
    unmatched_names = names_by_group.pop(None, [])
    matched_count = sum(map(len, names_by_group.values()))
    total_count = matched_count + len(unmatched_names)
    lines = [f"{matched_count} of {total_count} files match, in {len(names_by_group)} groups."]
    largest_groups = sorted(names_by_group.items(), key=lambda item: -len(item[1]))
    lines += [
        f"{group}: {format_truncated_list(names)}"
        for group, names in largest_groups[:max_group_count]
    ]
    if unmatched_names:
        lines.append(f"No match: {format_truncated_list(unmatched_names)}")
    return lines


def format_truncated_list(names: Sequence[str], max_count: int = 2) -> str:
    remainder = f" and {len(names) - max_count} more" if len(names) > max_count else ""
    return ", ".join(names[:max_count]) + remainder
