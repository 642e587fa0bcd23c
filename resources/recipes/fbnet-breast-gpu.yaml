# freqseg train busi --recipe fbnet-breast-gpu --out fbnet-breast
extends: fbnet-thyroid-gpu
epochs: 40
sampling: {negative_fraction: 0.2}
card:
  title: Breast lesions in ultrasound
  intended_use: Outlines a mass in a B-mode image of the breast, for a person to review.
  limits: >-
    Trained on a few hundred images from one hospital, which has no patient ids, so its test score
    may be optimistic. It may mark acoustic shadows. It says nothing about malignancy.
