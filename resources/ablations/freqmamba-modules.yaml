title: FreqMamba-Net's components (Table 2 of its paper)
recipe: freqmamba-paper
metrics: [dice, iou, recall, boundary_f1, hd95]
variants:
  Full model: {}
  Without frequency stream: {settings: {frequency_stream: false}}
  Without CMG: {settings: {cmg: false}}
  Without BARH: {settings: {barh: false}}
  Without shape losses: {settings: {shape_losses: false}}
