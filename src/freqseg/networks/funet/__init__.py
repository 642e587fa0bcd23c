"""FUNet and its eight variants, from "Frequency-Based Deep Occlusion Awareness Instance
Segmentation": the mask's spectrum is predicted from the image's."""
