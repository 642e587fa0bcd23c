import shutil
import string
import subprocess

import pytest
import torch

from freqseg.comparison.costs import ModelCost, count_gflops
from freqseg.comparison.latex import escape_latex
from freqseg.comparison.publication_tables import (
    Column,
    PublicationTable,
    create_cost_columns,
    create_metric_column,
    create_p_value_column,
)

TABLE = PublicationTable(
    "50% & more",
    [
        Column("Method", ["=a_b|c", r"[x]\input{y}"]),
        create_metric_column("dice", "px", [0.9, 0.8], [0.01, 0.02]),
        create_metric_column("hd95", "mm", [3.5, 2.25]),
        create_p_value_column("p", [0.0002]),
        *create_cost_columns([ModelCost(2_500_000), ModelCost()]),
    ],
)


def test_markdown_marks_the_best_values_and_escapes_names():
    assert TABLE.format_markdown().splitlines()[:4] == [
        "| Method | Dice ↑ | HD95 (mm) ↓ | p | Parameters (M) |",
        "| --- | ---: | ---: | ---: | ---: |",
        r"| =a\_b\|c | **0.9000 ± 0.0100** | 3.50 | - | 2.50 |",
        r"| \[x\]\\input{y} | 0.8000 ± 0.0200 | **2.25** | \<0.001 | - |",
    ]


def test_latex_marks_the_best_values_and_escapes_names():
    lines = TABLE.format_latex().splitlines()
    assert r"\caption{50\% \& more}" in lines
    assert r"=a\_b$|$c & \textbf{0.9000 $\pm$ 0.0100} & 3.50 & - & 2.50 \\" in lines
    assert lines[-4].startswith(r"{[}x{]}\textbackslash{}input\{y\} & ")


def test_latex_has_commands_for_symbols_and_no_ligatures():
    assert (
        escape_latex("λ₂ ≥ 1\u200b --x !`e\u0301")
        == r"$\lambda$$_2$ $\geq$ 1 -{}-x !\textasciigrave{}é"
    )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles_with_any_punctuation_and_greek(tmp_path):
    greek = "".join(map(chr, [*range(0x3B1, 0x3BF), *range(0x3C0, 0x3CA)]))
    names = [*string.punctuation, string.punctuation, greek, "Müller Łódź “5 µm²” ≤ 3° → ✓ \x07"]
    PublicationTable(" ".join(names), [Column("Method", names)]).write_files(tmp_path, "names")
    TABLE.write_files(tmp_path, "scores")
    document = (
        r"\documentclass{article}\usepackage{booktabs,graphicx}"
        r"\begin{document}\input{names}\input{scores}\end{document}"
    )
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", document]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert process.returncode == 0, process.stdout.decode(errors="replace")[-600:]


def test_csv_has_no_formula_and_empty_missing_cells(tmp_path):
    TABLE.write_files(tmp_path, "table")
    lines = (tmp_path / "table.csv").read_text(encoding="utf-8-sig").splitlines()
    assert lines[1] == "'=a_b|c,0.9000 ± 0.0100,3.50,,2.50"


def test_gflops_are_multiply_adds():
    assert count_gflops(torch.nn.Conv2d(3, 8, 3, padding=1), 10) == 10 * 10 * 3 * 8 * 9 / 1e9
