"""The command registry and the entry point, which prints errors as one line."""

import os
import sys

import typer

from freqseg.cli.analysis import (
    ablate,
    compare,
    evaluate,
    explain,
    figure,
    knock_out,
    measure,
    report,
    sensitivity,
)
from freqseg.cli.models import (
    export_model,
    fine_tune,
    import_model,
    list_models,
    segment,
    synth,
    train,
)
from freqseg.cli.output import print_error
from freqseg.cli.study import export, import_images, merge, relink, split, write_back
from freqseg.errors import FreqsegError, format_error

app = typer.Typer(
    description="Segment medical images, review and correct the masks, and train on the "
    "corrections. A research tool, not a medical device.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

app.command("models")(list_models.run_models)
app.command("segment")(segment.run_segment)
app.command("evaluate")(evaluate.run_evaluate)
app.command("import")(import_images.run_import)
app.command("split")(split.run_split)
app.command("export")(export.run_export)
app.command("write-back")(write_back.run_write_back)
app.command("merge")(merge.run_merge)
app.command("relink")(relink.run_relink)
app.command("train")(train.run_train)
app.command("fine-tune")(fine_tune.run_fine_tune)
app.command("export-model")(export_model.run_export_model)
app.command("import-model")(import_model.run_import_model)
app.command("measure")(measure.run_measure)
app.command("report")(report.run_report)
app.command("compare")(compare.run_compare)
app.command("ablate")(ablate.run_ablate)
app.command("sensitivity")(sensitivity.run_sensitivity)
app.command("knock-out")(knock_out.run_knock_out)
app.command("explain")(explain.run_explain)
app.command("figure")(figure.run_figure)
app.command("synth")(synth.run_synth)


def main() -> None:
    try:
        app()
    except (FreqsegError, OSError) as error:
        print_error(format_error(error))
        sys.exit(1)
    except Exception as error:
        if os.environ.get("FREQSEG_DEBUG"):
            raise
        hint = f"{type(error).__name__}; set FREQSEG_DEBUG=1 for the traceback"
        print_error(f"{format_error(error)} ({hint})")
        sys.exit(1)
