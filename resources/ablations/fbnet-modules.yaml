title: FBNet's modules (Table 7 of its paper)
recipe: fbnet-paper
metrics: [dice, iou, accuracy, mae]
variants:
  FBE + guidance + SEA: {}
  FBE + guidance: {settings: {sea: false}}
  FBE: {settings: {guidance: false, sea: false}}
  None: {settings: {fbe: false, guidance: false, sea: false}}
