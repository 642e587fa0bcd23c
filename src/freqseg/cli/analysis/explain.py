"""freqseg explain"""

from pathlib import Path
from typing import Annotated

import typer

from freqseg.cli.options import DeviceOption, ModelOption
from freqseg.cli.output import print_table
from freqseg.errors import FreqsegError


def run_explain(
    model_source: ModelOption,
    image_path: Annotated[
        Path | None,
        typer.Argument(metavar="IMAGE", description="Without it, the model's layers are listed."),
    ] = None,
    layer_name: Annotated[
        str | None, typer.Option("--layer", description="A layer's name. Default: a decoder stage.")
    ] = None,
    class_name: Annotated[
        str | None, typer.Option("--class", description="The class to explain. Default: the first.")
    ] = None,
    output_directory: Annotated[
        Path | None, typer.Option("--out", description="A directory for the figure and the maps.")
    ] = None,
    device: DeviceOption = "auto",
) -> None:
    """List a model's layers, or write one layer's activations and Seg-Grad-CAM for an image."""
    if (image_path is None) != (output_directory is None) or (layer_name and not image_path):
        raise FreqsegError("Give IMAGE and --out together, or only --model to list the layers")

    from freqseg.images import get_image_stem, read_image
    from freqseg.inference import load_model, write_maps
    from freqseg.inspection import compute_activations, compute_grad_cam, find_layer, list_layers
    from freqseg.plotting import FigurePanel, create_outline_panel, write_figure
    from freqseg.reports import create_map_panel
    from freqseg.spectra import PER_IMAGE
    from freqseg.study import check_no_burned_in_text

    model = load_model(model_source, device)
    if image_path is None or output_directory is None:
        rows = [
            [layer.name, layer.module_type, " x ".join(map(str, layer.shape)), layer.space]
            for layer in list_layers(model)
        ]
        print_table([["Layer", "Type", "Output", "Space"], *rows])
        return
    check_no_burned_in_text(image_path)
    pixels, layer = read_image(image_path).pixels, find_layer(model, layer_name)
    maps = [
        compute_activations(model, pixels, layer),
        compute_grad_cam(model, pixels, layer, class_name),
    ]
    mask = model.segment(pixels).mask
    panels: list[FigurePanel] = [
        create_outline_panel("Image and prediction", pixels, mask),
        *(create_map_panel(layer_map, 1, None, PER_IMAGE) for layer_map in maps),
    ]
    output_directory.mkdir(parents=True, exist_ok=True)
    stem = f"{get_image_stem(image_path)}-{layer.name}".replace(".", "-")
    write_figure(output_directory / stem, panels)
    write_maps(
        output_directory / f"{stem}.zarr",
        {layer_map.spec.name: layer_map for layer_map in maps},
        {"model": model.card.identity, "layer": layer.name},
    )
    typer.echo(f"Wrote {stem}.pdf, .svg, .png and .zarr in {output_directory}")
