"""Parameters and operations of the three networks whose papers state them.

"GFLOPs" are billions of multiply-adds in convolutions and matrix products, as the papers' tools
count them. FFTs and the selective scan's recurrence are left out. RPFeaNet loads its encoders.
"""

from freqseg.comparison import count_gflops
from freqseg.networks import build_network
from freqseg.training import load_recipe

PUBLISHED_SIZES = {
    "fbnet": (37.79, 20.09),
    "freqmamba": (28.56, 12.34),
    "rpfeanet": (29.31, 108.12),
}

if __name__ == "__main__":
    print("| Recipe | Input | Trained (M) | Frozen (M) | GFLOPs | Paper (M) | Paper's GFLOPs |")
    print("|---|---|---|---|---|---|---|")
    for name, published_size in PUBLISHED_SIZES.items():
        for preset in ("paper", "compact"):
            recipe = load_recipe(f"{name}-{preset}")
            size = recipe.preprocessing.size
            network = build_network(recipe.create_network_config(), class_count=1, size=size).eval()
            trainable_count, frozen_count = (
                sum(
                    parameter.numel()
                    for parameter in network.parameters()
                    if parameter.requires_grad is is_trainable
                )
                for is_trainable in (True, False)
            )
            measured_size = (
                trainable_count / 1e6,
                frozen_count / 1e6,
                count_gflops(network, size),
            )
            cells = [f"{name}-{preset}", f"{size} px", *(f"{value:.2f}" for value in measured_size)]
            cells += map(str, published_size) if preset == "paper" else ["", ""]
            print(f"| {' | '.join(cells)} |")
