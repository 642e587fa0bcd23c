"""freqseg models"""

import json

import typer

from freqseg.cli.options import JsonOption

_OMITTED_CARD_FIELDS = {"appearance", "training_hashes"}


def run_models(as_json: JsonOption = False) -> None:
    """List the bundled models."""
    from freqseg.models import list_models

    cards = list_models()
    if as_json:
        records = [card.model_dump(mode="json", exclude=_OMITTED_CARD_FIELDS) for card in cards]
        typer.echo(json.dumps(records, indent=2))
        return
    for card in cards:
        typer.echo(f"{card.name}: {card.title} ({card.network_title})")
        for score in card.scores:
            typer.echo(f"  {score}")
