title: The FUNet family (Table 1 of its paper)
recipe: funet-paper
metrics: [dice, iou, precision, recall]
variants:
  FUNet: {preset: funet}
  FUNet-Thr: {preset: thr}
  FUNet-BBox: {preset: bbox}
  BiLSTM FFT1 Patch: {preset: bilstm1-patch}
  BiLSTM FFT2 Patch: {preset: bilstm2-patch}
  BiLSTM FFT1 Sorted: {preset: bilstm1-sorted}
  BiLSTM FFT2 Sorted: {preset: bilstm2-sorted}
  EncoderFFT1: {preset: encoder1}
  EncoderFFT2: {preset: encoder2}
