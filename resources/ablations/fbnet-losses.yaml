title: FBNet's loss (Table 8 of its paper)
recipe: fbnet-paper
metrics: [dice, iou, accuracy, mae]
variants:
  Dice + BCE: {}
  BCE: {settings: {loss: bce}}
  Dice: {settings: {loss: dice}}
  Focal: {settings: {loss: focal}}
