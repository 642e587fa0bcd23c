"""SAM 2.1 tiny's video tracker, prompted with the first frame's mask. It is downloaded once."""

import time

import numpy as np
import torch
from sam import MODEL_ID
from transformers import Sam2VideoModel, Sam2VideoProcessor


@torch.inference_mode()
def track_with_sam(frames, mask):
    """Return bool masks (T, H, W), and the CPU seconds of each frame's forward pass, (T,)."""
    model = Sam2VideoModel.from_pretrained(MODEL_ID).eval()
    processor = Sam2VideoProcessor.from_pretrained(MODEL_ID)
    video = [np.dstack([frame] * 3) if frame.ndim == 2 else frame for frame in frames]
    session = processor.init_video_session(video=video, inference_device="cpu")
    processor.add_inputs_to_inference_session(session, frame_idx=0, obj_ids=1, input_masks=mask > 0)
    masks, seconds = [], []
    for index in range(len(frames)):
        start = time.process_time()
        logits = model(inference_session=session, frame_idx=index).pred_masks
        seconds.append(time.process_time() - start)
        masks.append(processor.post_process_masks([logits], [mask.shape])[0][0, 0].numpy())
        print(f"SAM 2.1 tiny, frame {index}: {seconds[-1]:.1f} core-s", flush=True)
    return np.array(masks), np.array(seconds)
