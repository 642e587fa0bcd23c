"""An ablation grid: the variants of one recipe that form the rows of a table."""

import re
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, Field

from freqseg.errors import FreqsegError, wrap_errors
from freqseg.filesystem import RESOURCES
from freqseg.metrics import check_metric_names
from freqseg.training import Recipe, load_recipe


class AblationGrid(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    title: str
    recipe: str
    """The base recipe's name or path."""
    metrics: tuple[str, ...] = Field(default=("dice", "iou", "hd95"), min_length=1)
    """The table's columns. The first is tested."""
    variants: dict[str, dict[str, Any]] = Field(min_length=2)
    """Recipe fields by row name. The first row is the reference."""

    def create_recipes(self, base: str | Path | None, epochs: int | None) -> dict[str, Recipe]:
        """Return each variant applied to the recipe `base`, by default the grid's own.

        Mappings such as `settings` are merged key by key.
        """
        source = base or self.recipe
        base_recipe, network = load_recipe(source), load_recipe(self.recipe).network
        if base_recipe.network != network:
            raise FreqsegError(f"{source}: trains {base_recipe.network}; the grid is for {network}")
        base_fields = base_recipe.model_dump(exclude_unset=True)
        recipes = {}
        for name, fields in self.variants.items():
            overrides = {
                key: (base_fields.get(key) or {}) | value if isinstance(value, dict) else value
                for key, value in fields.items()
            }
            recipes[name] = load_recipe(
                source, **overrides | ({"epochs": epochs} if epochs else {})
            )
        return recipes


def list_bundled_grids() -> dict[str, Path]:
    return {path.stem: path for path in sorted((RESOURCES / "ablations").glob("*.yaml"))}


def load_ablation_grid(source: str | Path) -> AblationGrid:
    """Read a bundled grid by name, or a YAML file."""
    bundled_paths = list_bundled_grids()
    path = bundled_paths.get(str(source).lower(), Path(source))
    if not path.is_file():
        raise FreqsegError(
            f"{source}: no such grid; give a YAML file or {', '.join(bundled_paths)}"
        )
    with wrap_errors(path, "not a valid ablation grid"):
        grid = AblationGrid.model_validate(yaml.safe_load(path.read_bytes()))
    check_metric_names(grid.metrics)
    if len(set(map(get_directory_name, grid.variants))) < len(grid.variants):
        raise FreqsegError(f"{path}: variant names must differ in their letters or digits")
    if (recipe_path := path.parent / grid.recipe).is_file():
        return grid.model_copy(update={"recipe": str(recipe_path)})
    return grid


def get_directory_name(variant: str) -> str:
    return "-".join(re.findall(r"\w+", variant.casefold())) or "variant"
