"""Plain text as LaTeX source that pdfLaTeX compiles without further packages."""

import re
import unicodedata
from itertools import batched

_MATH_COMMANDS = """
α alpha β beta γ gamma δ delta ε varepsilon ϵ epsilon ζ zeta η eta θ theta ι iota κ kappa λ lambda
μ mu ν nu ξ xi π pi ρ rho σ sigma ς varsigma τ tau υ upsilon φ varphi ϕ phi χ chi ψ psi ω omega
Γ Gamma Δ Delta ∆ Delta Θ Theta Λ Lambda Ξ Xi Π Pi Σ Sigma Φ Phi Ψ Psi Ω Omega
± pm × times ↑ uparrow ↓ downarrow → rightarrow ← leftarrow ↔ leftrightarrow ≤ leq ≥ geq ≠ neq
≈ approx ∼ sim ∞ infty ∇ nabla ∂ partial ℓ ell ⊕ oplus ⊗ otimes ⊙ odot ✓ surd ✗ times
"""  # noqa: RUF001
"""Pairs of a character and the name of its command in math mode."""
_LATEX_BY_CHARACTER = str.maketrans(
    {
        **{character: rf"\{character}" for character in "&%$#_{}"},
        # After a row's \\, these would be read as its optional arguments.
        **{character: f"{{{character}}}" for character in "[]*"},
        **{character: f"${character}$" for character in "<>|"},
        **{
            character: rf"$\{command}$"
            for character, command in batched(_MATH_COMMANDS.split(), 2, strict=True)
        },
        **{chr(ord("₀") + digit): f"$_{digit}$" for digit in range(10)},
        "\N{MINUS SIGN}": "$-$",
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
    }
)


def escape_latex(text: str) -> str:
    """Return `text` on one line. Other scripts, such as Cyrillic, stay as they are, in UTF-8."""
    line = unicodedata.normalize("NFC", " ".join(text.split()))
    # Control and zero-width characters are errors in pdfLaTeX.
    visible_text = "".join(filter(str.isprintable, line))
    # Repeated hyphens, commas and apostrophes are ligatures.
    return re.sub(r"([-,'])(?=\1)", r"\1{}", visible_text.translate(_LATEX_BY_CHARACTER))
