"""Allow a run to resume only with the recipe and data that it started with."""

import json
from pathlib import Path
from typing import Any

from freqseg.filesystem import atomic_write
from freqseg.training.recipe import Recipe


def check_resume_compatibility(
    directory: Path, recipe: Recipe, plan: dict[str, Any], output_pattern: str
) -> str | None:
    """Record `recipe` and `plan` in `directory`, and return None.

    If files there match `output_pattern` and the recorded values differ, return the first key
    that differs instead. The path `start_from` is not compared, since a project may be moved.
    """
    path = directory / "plan.json"
    recipe_fields = recipe.model_dump(
        mode="json", exclude={"card", "start_from"}, exclude_defaults=True
    )
    plan = {"recipe": recipe_fields} | plan
    if any(directory.glob(output_pattern)):
        recorded_plan = json.loads(path.read_bytes())
        recorded_plan["recipe"].pop("start_from", None)
        for key, value in plan.items():
            if recorded_plan.get(key, value) != value:
                return key
    with atomic_write(path) as temporary_path:
        temporary_path.write_text(json.dumps(plan), encoding="utf-8")
    return None
