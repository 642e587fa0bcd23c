"""The SAM 2.1 tiny baseline, used as its publishers recommend. It is downloaded once."""

from functools import partial

import cv2
import numpy as np
import torch
from timing import measure_median_seconds
from transformers import Sam2Model, Sam2Processor

from freqseg.inference import has_native_bfloat16

MODEL_ID = "facebook/sam2.1-hiera-tiny"


class Sam:
    def __init__(self, device="cpu"):
        self.device = torch.device(device)
        self.model = Sam2Model.from_pretrained(MODEL_ID).to(self.device).eval()
        self.processor = Sam2Processor.from_pretrained(MODEL_ID)

    def preprocess_image(self, image):
        rgb = np.dstack([image] * 3) if image.ndim == 2 else image
        self.shape = image.shape[:2]
        self.pixels = self.processor(images=rgb, return_tensors="pt")["pixel_values"]

    @torch.inference_mode()
    def embed_image(self, bf16=False):
        with torch.autocast(self.device.type, torch.bfloat16, enabled=bf16):
            levels = self.model.get_image_embeddings(self.pixels.to(self.device))
        self.embedding = [level.float() for level in levels]
        self.embedding[-1].cpu()

    def measure_embedding_seconds(self, image):
        """Return the seconds by precision: fp32, and bf16 if the device supports it."""
        self.preprocess_image(image)
        precisions = {"fp32": False} | ({"bf16": True} if has_native_bfloat16(self.device) else {})
        seconds = {
            precision: measure_median_seconds(partial(self.embed_image, precisions[precision]), 3)
            for precision in precisions
        }
        for precision, duration in seconds.items():
            print(f"SAM 2.1 tiny, embedding alone, {precision}: {duration * 1000:.0f} ms")
        return seconds

    @torch.inference_mode()
    def decode_clicks(self, clicks, previous_logits=None):
        """Return (256, 256) logits from all `clicks` and the previous logits.

        A single click is ambiguous, so it uses the best of three masks by predicted IoU.
        """
        coordinates = np.array([(column, row) for row, column, _ in clicks]) + 0.5
        points = torch.tensor(coordinates * 1024 / self.shape[::-1], dtype=torch.float32)
        labels = torch.tensor([int(adds) for *_, adds in clicks])
        output = self.model(
            image_embeddings=self.embedding,
            input_points=points[None, None].to(self.device),
            input_labels=labels[None, None].to(self.device),
            input_masks=None
            if previous_logits is None
            else previous_logits.clamp(-32, 32)[None, None],
            multimask_output=previous_logits is None,
        )
        return output.pred_masks[0, 0, output.iou_scores[0, 0].argmax()]

    def convert_to_mask(self, logits):
        return cv2.resize(logits.cpu().numpy(), self.shape[::-1]) > 0

    def convert_to_logits(self, mask):
        coverage = cv2.resize(mask.astype(np.float32), (256, 256), interpolation=cv2.INTER_AREA)
        return torch.from_numpy(20 * coverage - 10).to(self.device)
