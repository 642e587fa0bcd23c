import cv2
from support.images import create_blob

from freqseg.images import compute_perceptual_hash
from freqseg.inference import find_seen_images
from freqseg.models import find_model, read_card


def test_resized_copies_of_any_cards_training_images_are_seen():
    images = [create_blob(seed, (144, 192))[0] for seed in range(4)]
    card = read_card(find_model("fbnet-polyp"))
    cards = [
        card.model_copy(update={"training_hashes": (compute_perceptual_hash(images[index]),)})
        for index in (1, 3)
    ]
    hashes = [compute_perceptual_hash(cv2.resize(image, (150, 110))) for image in images]
    assert find_seen_images(hashes, cards) == {1, 3}
    assert find_seen_images(hashes, []) == set()
